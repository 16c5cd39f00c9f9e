import { type Job, type Locker, TTL_MS } from '../race/job.ts';

type Held = { unlock(): PromiseLike<unknown> } | { release(): PromiseLike<unknown> };

export interface RedlockLike {
  acquire(names: string[], ttlMs: number): PromiseLike<Held>;
}

export function retries({ setting: { delayMs = 10 } }: Job) {
  return { retryCount: -1, retryDelay: delayMs, retryJitter: delayMs / 2 };
}

/** `acquire` and a release are cheaper than `using`, which sets a timer and makes a signal for each lock. */
export function lockerOf(redlock: RedlockLike): Locker {
  async function takeAll(names: string[], work: () => unknown): Promise<void> {
    const lock = await redlock.acquire(names, TTL_MS);
    await work();
    await ('unlock' in lock ? lock.unlock() : lock.release());
  }
  return { takeAll, take: (name, work) => takeAll([name], work) };
}
