import { createRequire } from 'node:module';
import type { Job, Locker } from '../race/job.ts';
import { ioredisClients } from './redis-clients.ts';
import { lockerOf, retries } from './redlock-family.ts';

// Version 4 has no types, and version 5 does not export its own.
const require = createRequire(import.meta.url);

export async function open(job: Job): Promise<Locker> {
  const Redlock = job.setting.version === '4.2' ? require('redlock') : require('redlock5').default;
  return lockerOf(new Redlock(await ioredisClients(job), retries(job)));
}
