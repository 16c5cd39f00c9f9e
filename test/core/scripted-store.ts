import { afterEach, beforeEach, vi } from 'vitest';
import { createLocks, memoryStore } from '../../src/index.ts';

/** Runs each test of the file on a fake clock, which the memory store follows. */
export function useFakeClock() {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());
}

export const pass = (ms = 0) => vi.advanceTimersByTimeAsync(ms);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const never = () => new Promise(() => {});

/** A promise's outcome so far, to look at without waiting. */
export function track(promise) {
  const outcome = { settled: false, value: undefined, error: undefined };
  promise.then(
    (value) => Object.assign(outcome, { settled: true, value }),
    (error) => Object.assign(outcome, { settled: true, error }),
  );
  return outcome;
}

/**
 * An instance on a memory store whose steps are logged, and go through `script[step](perform, claim)` where a test sets
 * one. `rival` is an ordinary instance on the same store.
 */
export function scripted(options = {}) {
  const store = memoryStore();
  const rig = { script: {}, log: [], context: undefined, pushes: true };
  const open = (context) => {
    rig.context = context;
    const link = store.open({ ...context, granted: (...args) => rig.pushes && context.granted(...args) });
    const wrap =
      (step) =>
      async (...args) => {
        rig.log.push({ step, claim: args[0] });
        const perform = () => link[step](...args);
        return (rig.script[step] ?? rig.script.any ?? perform)(perform, args[0]);
      };
    return new Proxy(link, { get: (_, step) => (step === 'idOf' || !link[step] ? undefined : wrap(step)) });
  };
  return Object.assign(rig, {
    locks: createLocks({ open }, { ttlMs: 3000, ...options }),
    rival: createLocks(store, { ttlMs: 3000, owner: 'rival' }),
    claims: (step) => rig.log.filter((entry) => entry.step === step).map((entry) => entry.claim),
  });
}
