import { setTimeout as sleep } from 'node:timers/promises';

/** Far more than a working store needs, and less than the 10 s after which the core would have asked again anyway. */
const SOON_MS = 6_000;
const TICK_MS = 50;

export async function within<T>(ms: number, promise: Promise<T>, what: string): Promise<T> {
  const late = new Error(`Waited ${ms} ms for ${what}`);
  let timer: NodeJS.Timeout | undefined;
  try {
    return await Promise.race([promise, new Promise<never>((_, reject) => (timer = setTimeout(reject, ms, late)))]);
  } finally {
    clearTimeout(timer);
  }
}

export function soon<T>(promise: Promise<T>): Promise<T> {
  return within(SOON_MS, promise, 'what should have followed promptly');
}

/** Resolves to the first truthy result of `condition`. */
export async function eventually<T>(condition: () => T | Promise<T>): Promise<NonNullable<T>> {
  const late = new Error(`Still not so after ${SOON_MS} ms: ${condition}`);
  for (const deadline = performance.now() + SOON_MS; performance.now() < deadline; await sleep(20)) {
    const result = await condition();
    if (result) return result;
  }
  throw late;
}

/** Resolves to the reason why a lock was lost, once its signal aborts. */
export async function lossOf({ signal }: { signal: AbortSignal }): Promise<string> {
  await eventually(() => signal.aborted);
  if (signal.reason?.code !== 'LOCK_LOST') throw signal.reason;
  return signal.reason.reason;
}

/**
 * A process that stalls for much of a lease rightly loses it, and that says nothing about the store. So a case that
 * failed while this process stalled gets two more tries. Any other failure stands.
 */
export async function despiteStalls(stallMs: number, attempt: () => Promise<void>): Promise<void> {
  for (let triesLeft = 2; ; triesLeft--) {
    let tickedAt = performance.now();
    let stalled = false;
    const tick = (): void => {
      stalled ||= performance.now() - tickedAt > TICK_MS + stallMs;
      tickedAt = performance.now();
    };
    const timer = setInterval(tick, TICK_MS);
    try {
      return await attempt();
    } catch (error) {
      tick();
      if (triesLeft === 0 || !stalled) throw error;
    } finally {
      clearInterval(timer);
    }
  }
}

export type Pending<T> = Promise<T> & { settled: boolean };

/** For a call that is awaited later: says whether it has settled, and keeps a rejection from going unhandled. */
export function pending<T>(promise: Promise<T>): Pending<T> {
  const tracked = Object.assign(promise, { settled: false });
  const settle = (): void => {
    tracked.settled = true;
  };
  promise.then(settle, settle);
  return tracked;
}

/** A promise that the case resolves by hand. */
export function gate(): Promise<void> & { open(): void } {
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}
