import type { Lock, LockOptions, Locks } from '../../dist/index.mjs';
import { webLocks } from '../../dist/web-locks.mjs';
import { type Job, type Locker, PERMITS } from '../race/job.ts';
import { locksFor } from './lockstead-clients.ts';

type Work = () => unknown;
/** The calls below take one name or several, and so does this. */
type Take = (name: string, options: LockOptions | undefined, work: Work) => Promise<unknown>;

const READER = { mode: 'shared' } as const;
const PERMIT = { limit: PERMITS };
const ONCE = { keepMs: 1_000 };

async function holding(taking: Lock | Promise<Lock>, work: Work): Promise<void> {
  const lock = await taking;
  await work();
  await lock.release();
}

function through(locks: Locks, { setting, workload }: Job): Take {
  if (workload.feature === 'once') return (name, _, work) => locks.once(name, ONCE, work);
  if (workload.feature === 'reentrant')
    return (name, _, work) => locks.withLock(name, () => locks.withLock(name, work));
  switch (setting.via) {
    case 'acquire':
      return (name, options, work) => holding(locks.acquire(name, options), work);
    case 'tryAcquire':
      // A caller that is refused then waits, so that every cycle is a real hold, as the peers' are.
      return async (name, options, work) =>
        holding((await locks.tryAcquire(name, options)) ?? locks.acquire(name, options), work);
    case 'Web Locks': {
      const manager = webLocks(locks);
      return (name, options, work) => manager.request(name, options ?? {}, work);
    }
    default:
      return (name, options, work) => (options ? locks.withLock(name, options, work) : locks.withLock(name, work));
  }
}

export async function open(job: Job): Promise<Locker> {
  const locks = await locksFor(job);
  const { feature, signals } = job.workload;
  const take = through(locks, job);
  if (signals) {
    // Made beforehand: a caller has its request's signal whichever lock it takes.
    const requests = Array.from({ length: 1_024 }, () => new AbortController().signal);
    let calls = 0;
    return {
      take: (name, work) =>
        locks.withLock(name, { waitMs: 30_000, signal: requests[calls++ % requests.length] }, ({ signal }) => {
          signal.throwIfAborted();
          return work();
        }),
    };
  }
  if (feature === 'shared') return { take: (name, work) => take(name, Math.random() < 0.9 ? READER : undefined, work) };
  const options = feature === 'permits' ? PERMIT : undefined;
  return {
    take: (name, work) => take(name, options, work),
    takeAll: (names, work) => take(names as unknown as string, options, work),
  };
}
