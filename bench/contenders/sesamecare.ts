import { Redlock } from '@sesamecare-oss/redlock';
import type { Job, Locker } from '../race/job.ts';
import { ioredisClients } from './redis-clients.ts';
import { lockerOf, retries } from './redlock-family.ts';

export async function open(job: Job): Promise<Locker> {
  return lockerOf(new Redlock(await ioredisClients(job), retries(job)));
}
