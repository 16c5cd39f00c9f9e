import { LockFactory } from '@verrou/core';
import type { LockStore } from '@verrou/core/types';
import { type Job, type Locker, TTL_MS } from '../race/job.ts';
import { jittered } from './jitter.ts';

export function lockerOn(store: LockStore, job: Job): Locker {
  const factory = new LockFactory(store);
  return {
    async take(name, work) {
      const lock = factory.createLock(name, TTL_MS);
      await lock.acquire({ retry: { delay: jittered(job) } });
      await work();
      await lock.release();
    },
  };
}
