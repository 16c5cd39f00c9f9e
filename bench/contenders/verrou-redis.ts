import { RedisStore } from '@verrou/core/drivers/redis';
import type { Redis } from 'ioredis';
import type { Job, Locker } from '../race/job.ts';
import { ioredisClients } from './redis-clients.ts';
import { lockerOn } from './verrou.ts';

export async function open(job: Job): Promise<Locker> {
  const [connection] = await ioredisClients(job);
  return lockerOn(new RedisStore({ connection: connection as Redis }), job);
}
