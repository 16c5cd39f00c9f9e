import { setImmediate as nextTurn } from 'node:timers/promises';

/** The bytes of heap that are still reachable. */
export async function liveHeap(): Promise<number> {
  await nextTurn();
  globalThis.gc?.();
  globalThis.gc?.();
  return process.memoryUsage().heapUsed;
}
