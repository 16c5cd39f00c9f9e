import { Mutex, Semaphore } from 'async-mutex';
import { type Job, type Locker, PERMITS } from '../race/job.ts';

/** It has no names, so a map holds a mutex for each name in use. */
export async function open({ workload }: Job): Promise<Locker> {
  if (workload.names === 'one' && workload.feature !== 'permits') {
    const mutex = new Mutex();
    return { take: (_, work) => mutex.runExclusive(work) };
  }
  const inUse = new Map<string, { semaphore: Semaphore; callers: number }>();
  const permits = workload.feature === 'permits' ? PERMITS : 1;
  return {
    async take(name, work) {
      let entry = inUse.get(name);
      if (!entry) {
        entry = { semaphore: new Semaphore(permits), callers: 0 };
        inUse.set(name, entry);
      }
      entry.callers++;
      const [, release] = await entry.semaphore.acquire();
      await work();
      release();
      if (--entry.callers === 0) inUse.delete(name);
    },
  };
}
