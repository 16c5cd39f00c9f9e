import { LockTimeoutError, StoreUnavailableError } from '../errors.ts';
import type { Step } from '../store.ts';
import type { Events } from './events.ts';
import type { Grant } from './grant.ts';
import { modeOf, type Terms } from './terms.ts';

/** One call for a lock, on one name or several. */
export interface Request<Target, Handle extends Grant> {
  take(target: Target, terms: Terms, startedAt: number, now: number): Step<Handle | null>;
}

/**
 * Waits for a handle and returns it or, given `work`, runs that under it and releases. `work` is called from this
 * function's own continuation, so it sees its caller's async context and not that of whoever handed the lock over.
 */
export async function run<Target extends string | readonly string[], Handle extends Grant, T>(
  events: Events,
  source: Request<Target, Handle>,
  target: Target,
  terms: Terms,
  work: ((handle: Handle) => T | PromiseLike<T>) | undefined,
  startedAt?: number,
): Promise<Handle | T | null> {
  let now = performance.now();
  startedAt ??= now;
  let handle: Handle | null;
  for (; ; now = performance.now()) {
    try {
      handle = await source.take(target, terms, startedAt, now);
    } catch (error) {
      reportTimeout(events, target, terms, startedAt, error);
      throw error;
    }
    if (!handle) return null;
    if (handle.begin(startedAt)) break;
    void handle.end();
  }
  if (!work) return handle;

  let value: T;
  try {
    value = await work(handle);
  } finally {
    const released = handle.end();
    if (typeof released !== 'boolean') await released;
  }
  if (handle.loss) throw handle.loss;
  return value;
}

function reportTimeout(
  events: Events,
  target: string | readonly string[],
  terms: Terms,
  startedAt: number,
  error: unknown,
): void {
  if (!(error instanceof LockTimeoutError || error instanceof StoreUnavailableError)) return;
  const name = error instanceof LockTimeoutError ? error.lockName : ([target].flat()[0] as string);
  events.emit('timeout', { name, mode: modeOf(terms), waitedMs: performance.now() - startedAt, error });
}
