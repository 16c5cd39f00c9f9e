import { createHook } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, type Locks, LockTimeoutError } from '../../dist/index.mjs';
import { PERMITS, type Site } from '../race/job.ts';
import { liveHeap } from './heap.ts';
import { nameSource } from './names.ts';

const CALLERS = 16;

// `process.getActiveResourcesInfo` would leave out timers that do not keep the process alive.
const timers = new Set<number>();
createHook({
  init: (id, type) => void (type === 'Timeout' && timers.add(id)),
  destroy: (id) => void timers.delete(id),
}).enable();

let locks: Locks;
let lost = 0;

export async function open({ url, options }: Site): Promise<void> {
  locks = await connect(url, options);
  locks.on('lost', () => lost++);
}

const fresh = nameSource('fresh', 'soak');
const busy = () => `busy-${Math.floor(Math.random() * 4)}`;
const work = () => sleep(Math.random() * 5);
const cancelled = new Error('cancelled');

async function cancelling(): Promise<void> {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(cancelled), Math.random() * 10);
  await locks.withLock(busy(), { signal: controller.signal }, work).finally(() => clearTimeout(timer));
}

const CALLS: (() => Promise<unknown>)[] = [
  () => locks.withLock(fresh(), work),
  () => locks.withLock(busy(), work),
  () => locks.withLock(busy(), { mode: 'shared' }, work),
  () => locks.withLock('permits', { limit: PERMITS }, work),
  () => locks.withLock([busy(), fresh()], work),
  () => locks.once(fresh(), { keepMs: 200 }, work),
  () => locks.withLock(busy(), { waitMs: 5 }, work),
  cancelling,
];

/** Makes calls of every kind for a while, and then says what the process holds at rest. */
export async function slice(durationMs: number) {
  const end = performance.now() + durationMs;
  let calls = 0;
  async function caller(): Promise<void> {
    while (performance.now() < end) {
      calls++;
      await CALLS[Math.floor(Math.random() * CALLS.length)]?.().catch((error) => {
        // A wait of 5 ms may also end before the store has answered.
        const expected = error === cancelled || error instanceof LockTimeoutError || error.code === 'STORE_UNAVAILABLE';
        if (!expected) throw error;
      });
      await sleep(Math.random() * 40);
    }
  }
  await Promise.all(Array.from({ length: CALLERS }, caller));
  await sleep(500);
  return { heap: (await liveHeap()) / 1e6, timers: timers.size, calls, lost };
}
