// Each function sets up `count` of something, and returns what that cost: times in ms, and heap in bytes.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { connect, type LockOptions, type Locks } from '../../dist/index.mjs';
import type { Site } from '../race/job.ts';
import { liveHeap } from './heap.ts';

let holder: Locks;
let waiter: Locks;
let lost = 0;
let uses = 0;

function nothing(): void {}

export async function open({ url, options }: Site): Promise<void> {
  [holder, waiter] = [await connect(url, options), await connect(url, options)];
  for (const locks of [holder, waiter]) locks.on('lost', () => lost++);
}

export async function close(): Promise<void> {
  await Promise.all([holder.close(), waiter.close()]);
}

export async function leasesLost(): Promise<number> {
  return lost;
}

async function timed<T>(action: () => Promise<T>): Promise<[ms: number, value: T]> {
  const start = performance.now();
  const value = await action();
  return [performance.now() - start, value];
}

/**
 * Starts the calls, and resolves once the store shows a waiter for `lastName`. Nothing awaits them yet, as that would add
 * to the heap that is measured: one that fails ends the process, and is reported so.
 */
async function queue(count: number, call: (index: number) => Promise<unknown>, lastName: string) {
  const calls = Array.from({ length: count }, (_, index) => call(index));
  await nextTurn();
  while ((await waiter.inspect(lastName)).waiters.length === 0) await sleep(5);
  return calls;
}

/** Holds a lock on each of many names, lists them, and has another instance wait for each. */
export async function manyNames(count: number, holdMs: number) {
  const prefix = `many${uses++}:`;
  const empty = await liveHeap();
  const [take, locks] = await timed(() =>
    Promise.all(Array.from({ length: count }, (_, index) => holder.acquire(prefix + index))),
  );
  const heldLongEnough = sleep(holdMs);
  const holding = await liveHeap();
  const [list, listed] = await timed(async () => {
    const names = new Set<string>();
    for await (const { name } of holder.list(prefix)) names.add(name);
    return names.size;
  });
  if (listed !== count) throw new Error(`${listed} of ${count} locks were listed`);
  const [wait, calls] = await timed(() =>
    queue(count, (index) => waiter.withLock(prefix + index, nothing), prefix + (count - 1)),
  );
  await heldLongEnough;
  const waiting = await liveHeap();
  const [serve] = await timed(() => Promise.all([...calls, ...locks.map((lock) => lock.release())]));
  return { take, heldHeap: holding - empty, list, wait, waiterHeap: waiting - holding, serve };
}

/** Has many callers wait for one name, and then serves or cancels them all. */
export async function oneName(count: number, mode: LockOptions['mode'], end: 'serve' | 'cancel') {
  const name = `one${uses++}`;
  const lock = await holder.acquire(name);
  const controllers = Array.from({ length: end === 'cancel' ? count : 0 }, () => new AbortController());
  const signals = controllers.map(({ signal }) => signal);
  const reason = new Error('cancelled');
  const empty = await liveHeap();
  function call(index: number): Promise<unknown> {
    const calling = waiter.withLock(name, { mode, signal: signals[index] }, nothing);
    return end === 'serve' ? calling : calling.catch((error) => (error === reason ? undefined : Promise.reject(error)));
  }
  const [wait, calls] = await timed(() => queue(count, call, name));
  const heap = (await liveHeap()) - empty;
  const [finish] = await timed(async () => {
    for (const controller of controllers) controller.abort(reason);
    await Promise.all([...calls, lock.release()]);
    // The name is free only once the store has let go of every claim.
    await waiter.withLock(name, nothing);
  });
  return { wait, heap, finish };
}

/** The dearest batches, one at a time: `width` names are taken, waited for, listed and handed on, and then a crowd of readers. */
export async function paced(width: number, rounds: number): Promise<void> {
  for (let round = 0; round < rounds; round++) {
    const names = Array.from({ length: width }, (_, index) => `paced${round}:${index}`);
    const [first, last] = [names[0] as string, names.at(-1) as string];
    const locks = await Promise.all(names.map((name) => holder.acquire(name)));
    const calls = await queue(width, (index) => waiter.withLock(names[index] as string, nothing), last);
    for await (const _ of holder.list(`paced${round}:`));
    for (let readers = 0; readers < 320; readers += 64) {
      calls.push(...(await queue(64, () => waiter.withLock(first, { mode: 'shared' }, nothing), first)));
    }
    await Promise.all([...calls, ...locks.map((lock) => lock.release())]);
  }
}

/** Takes and releases many new names, 250 at a time, and returns the heap that is left. */
export async function passThrough(count: number): Promise<number> {
  const prefix = `new${uses++}:`;
  let next = 0;
  async function caller(): Promise<void> {
    while (next < count) await holder.withLock(prefix + next++, nothing);
  }
  await Promise.all(Array.from({ length: 250 }, caller));
  return liveHeap();
}
