import type { Redis } from 'ioredis';
import { Mutex, RedlockMutex, RedlockSemaphore, Semaphore } from 'redis-semaphore';
import { type Job, type Locker, PERMITS, TTL_MS } from '../race/job.ts';
import { jittered } from './jitter.ts';
import { ioredisClients } from './redis-clients.ts';

export async function open(job: Job): Promise<Locker> {
  const clients = await ioredisClients(job);
  const client = clients[0] as Redis;
  function lockOf(name: string) {
    // With no refresh it sets no timer for a lock.
    const options = { lockTimeout: TTL_MS, acquireTimeout: 60_000, retryInterval: jittered(job), refreshInterval: 0 };
    const several = clients.length > 1;
    if (job.workload.feature !== 'permits') {
      return several ? new RedlockMutex(clients, name, options) : new Mutex(client, name, options);
    }
    return several
      ? new RedlockSemaphore(clients, name, PERMITS, options)
      : new Semaphore(client, name, PERMITS, options);
  }
  return {
    async take(name, work) {
      const lock = lockOf(name);
      await lock.acquire();
      await work();
      await lock.release();
    },
  };
}
