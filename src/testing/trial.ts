import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Locks } from '../index.ts';
import type { LocksOptions } from '../types.ts';
import type { Probe } from './probe.ts';
import { eventually } from './wait.ts';

export const LACKS = ['hand-over', 'long-expiry', 'order', 'waiters'] as const;

/**
 * - `hand-over`: `detach` and `resume` reject with `UnsupportedError`.
 * - `long-expiry`: a fixed expiry longer than the instance's ttl is refused in the same way.
 * - `order`: processes are served only roughly in order, and a contended name may be briefly busy with no holder.
 * - `waiters`: `inspect` may not show them.
 */
export type Lack = (typeof LACKS)[number];

/** A lease that no case outlives, so that nothing passes merely because a lock lapsed. */
export const LONG_MS = 30_000;

export type Cases<T = Trial> = Record<string, (trial: T) => Promise<void>>;

interface Setting {
  /** No other case uses a name that starts with this. */
  readonly name: string;
  /** A short lease. */
  readonly ttlMs: number;
  readonly lacks: readonly Lack[];
}

export interface ContractTrial extends Setting {
  readonly p: Probe;
  readonly q: Probe;
  /** The default lease of `p` and `q` is long, and this one's is the short one. */
  readonly brief: Probe;
}

interface Instances extends Setting {
  /** Shared with other cases. Their owners are "a", "b" and "c". */
  readonly a: Locks;
  readonly b: Locks;
  readonly c: Locks;
  /** The default lease of those is long, and this one's is the short one. */
  readonly brief: Locks;
  /** An instance of this case's own. */
  open(options?: LocksOptions): Promise<Locks>;
}

export interface Trial extends Instances {
  /** Resolves once the store has this many claims waiting for the name. */
  queued(count: number, name?: string): Promise<void>;
  assertFree(name?: string): Promise<void>;
  assertBusy(name?: string): Promise<void>;
}

export function trialOf(instances: Instances): Trial {
  const { c, lacks } = instances;
  return {
    ...instances,
    async queued(count, name = instances.name) {
      if (lacks.includes('waiters')) await sleep(instances.ttlMs / 4);
      else await eventually(async () => (await c.inspect(name)).waiters.length === count);
    },
    async assertFree(name = instances.name) {
      const lock = await (lacks.includes('order') ? eventually(() => c.tryAcquire(name)) : c.tryAcquire(name));
      assert.ok(lock, 'the name should be free');
      await lock.release();
    },
    async assertBusy(name = instances.name) {
      assert.ok((await c.tryAcquire(name)) === null, 'the name should be held');
    },
  };
}

/** `count` calls, dealt out among the instances, all started at once. */
export function race<T>(instances: Locks[], count: number, call: (locks: Locks, index: number) => Promise<T>) {
  return Promise.all(
    Array.from({ length: count }, (_, index) => call(instances[index % instances.length] as Locks, index)),
  );
}

export function assertRising(tokens: readonly number[]): void {
  tokens.forEach((token, index) => {
    assert.ok(Number.isSafeInteger(token) && token > (tokens[index - 1] ?? 0), `tokens should rise: ${tokens}`);
  });
}
