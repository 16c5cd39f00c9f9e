import type { Engine } from '../core/engine.ts';
import { errand } from '../core/errand.ts';
import type { GrantedLock, RunUnder } from '../core/grant.ts';
import type { Terms } from '../core/terms.ts';
import type { OnceResult } from '../types.ts';

/** A success outlasts its `keepMs` by at least this, for those who waited during the run and have yet to look. */
const LINGER_MS = 60_000;

export async function once<T>(
  engine: Engine,
  runUnder: RunUnder,
  name: string,
  terms: Terms,
  keepMs: number,
  job: (lock: GrantedLock) => T | PromiseLike<T>,
): Promise<OnceResult<T>> {
  const { link } = engine;
  const calledAt = performance.now();
  const before = await errand(
    engine,
    () => link.recall(name),
    Math.min(terms.waitMs || Infinity, terms.ttlMs),
    terms.signal,
  );
  if (before?.fresh) return { ran: false, value: undefined };

  const attempt = async (lock: GrantedLock): Promise<OnceResult<T>> => {
    const latest = await errand(engine, () => link.recall(name), terms.ttlMs);
    // A larger token than at first is a run that succeeded while we waited, however long it took.
    if (latest && (latest.fresh || latest.token > (before?.token ?? 0))) return { ran: false, value: undefined };
    lock.assertHeld();
    const freshUntil = performance.now() + keepMs;
    const value = await job(lock);
    const record = () => {
      const freshMs = Math.max(Math.ceil(freshUntil - performance.now()), 0);
      return link.record(name, lock.token, freshMs, Math.max(freshMs, LINGER_MS, 2 * engine.ttlMs));
    };
    await errand(engine, record, terms.ttlMs).catch((error: Error) => {
      const message = `The job ${JSON.stringify(name)} succeeded, but that was not recorded, so it may run again`;
      engine.events.warn('RUN_NOT_RECORDED', `${message}. ${error.message}`);
    });
    return { ran: true, value };
  };
  return runUnder(name, terms, attempt, calledAt);
}
