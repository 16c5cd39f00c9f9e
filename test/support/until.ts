import { setTimeout as sleep } from 'node:timers/promises';

/** Resolves to the first truthy result of `condition`. An error counts as "not yet", and is the cause of a timeout. */
export async function until<T>(condition: () => T | Promise<T>, timeoutMs = 20_000): Promise<NonNullable<T>> {
  const failure = new Error(`Still not so after ${timeoutMs} ms: ${condition}`);
  const deadline = performance.now() + timeoutMs;
  for (let pauseMs = 2; ; pauseMs = Math.min(pauseMs * 1.5, 25)) {
    try {
      const result = await condition();
      if (result) return result;
    } catch (error) {
      failure.cause = error;
    }
    if (performance.now() > deadline) throw failure;
    await sleep(pauseMs);
  }
}
