import { AsyncLocalStorage } from 'node:async_hooks';
import { getEventListeners } from 'node:events';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { countHolders } from '../../src/rule.ts';
import { pass, scripted, sleep, track, useFakeClock } from './scripted-store.ts';

useFakeClock();

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

test('callers of one process share a claim, in order, each with a larger token', async () => {
  const { locks, claims } = scripted();
  const turns = [];
  await Promise.all(times(500, (i) => locks.withLock('a', ({ token }) => turns.push([i, token]))));
  expect(turns.map(([i]) => i)).toEqual(times(500, (i) => i));
  expect(turns.every(([, token], i) => i === 0 || token > turns[i - 1][1])).toBe(true);
  expect(claims('acquire')).toHaveLength(2);
});

test('a caller with a claim of its own keeps its place among those who share one', async () => {
  const { locks } = scripted();
  const order = [];
  await Promise.all(times(20, (i) => locks.withLock('a', i % 3 ? {} : { id: 'x' }, () => order.push(i))));
  expect(order).toEqual(times(20, (i) => i));
});

test('a process that never runs out of callers does not starve another', async () => {
  const { locks, rival } = scripted();
  let turns = 0;
  let stop = false;
  const busy = times(8, async () => {
    while (!stop) await locks.withLock('a', () => sleep(1).then(() => turns++));
  });
  await pass(50);
  const before = turns;
  const entered = track(rival.withLock('a', () => turns - before));
  await pass(50);
  stop = true;
  await pass(50);
  await Promise.all(busy);
  expect(entered.value).toBeLessThanOrEqual(9);
});

test('free permits are all used at once, also those that come free together', async () => {
  const { locks, rival } = scripted();
  let inside = 0;
  const work = () => sleep(100, inside++).then(() => inside--);
  times(40, () => track(locks.withLock('free', { limit: 30 }, work)));
  await pass();
  expect(inside).toBe(30);
  await pass(300);

  const all = await rival.acquire('busy');
  times(4, () => track(locks.withLock('busy', { limit: 3 }, work)));
  await pass(50);
  await all.release();
  await pass(50);
  expect(inside).toBe(3);
  expect(await rival.tryAcquire('busy', { limit: 3 })).toBeNull();
});

test('revoking a claim ends the running turn, and its other turns queue again', async () => {
  const { locks, rival } = scripted();
  const outcomes = times(4, () => track(locks.withLock('a', () => sleep(100))));
  await pass(150);
  await rival.revoke('a');
  await pass(400);
  expect(outcomes.map(({ settled, error }) => error?.reason ?? settled)).toEqual([true, 'revoked', true, true]);
});

test('a callback runs in the async context of its own call', async () => {
  const { locks } = scripted();
  const request = new AsyncLocalStorage();
  const seen = await Promise.all(times(5, (i) => request.run(i, () => locks.withLock('a', () => request.getStore()))));
  expect(seen).toEqual([0, 1, 2, 3, 4]);
});

test('waiters on one signal share a listener, and leave nothing behind', async () => {
  const { locks, rival } = scripted();
  await rival.acquire('a');
  const controller = new AbortController();
  const { signal } = controller;
  const waits = times(1000, (i) => track(locks.acquire('a', { signal, mode: i % 2 ? 'shared' : 'exclusive' })));
  await pass();
  expect(getEventListeners(signal, 'abort')).toHaveLength(1);
  controller.abort('enough');
  await pass();
  expect(waits.every(({ error }) => error === 'enough')).toBe(true);
  expect(getEventListeners(signal, 'abort')).toHaveLength(0);
  expect((await rival.inspect('a')).waiters).toEqual([]);
});

test('whatever the mix of callers, delays, failures and cancellations, the rule holds and all end', async () => {
  const call = fc.record({
    byRival: fc.boolean(),
    options: fc.constantFrom(
      {},
      {},
      { id: 'x' },
      { mode: 'shared' },
      { limit: 3 },
      { limit: 3, weight: 2 },
      { limit: 2 },
    ),
    startMs: fc.nat(60),
    workMs: fc.nat(20),
    cancelMs: fc.option(fc.nat(60), { freq: 2 }),
  });
  const network = fc.array(fc.record({ delayMs: fc.nat(10), lost: fc.constantFrom(false, false, false, true) }), {
    minLength: 1,
  });
  const property = fc.asyncProperty(fc.array(call, { maxLength: 30, size: 'max' }), network, async (calls, fates) => {
    const { locks, rival, script } = scripted();
    let steps = 0;
    script.any = async (perform) => {
      const { delayMs, lost } = fates[steps++ % (fates.length + 1)] ?? { delayMs: 0 };
      const answer = perform();
      await sleep(delayMs);
      if (lost) throw new Error('reply lost');
      return answer;
    };
    const inside = new Set();
    const ended = [];
    const outcomes = calls.map(({ byRival, options, startMs, workMs, cancelMs }) => {
      const controller = new AbortController();
      if (cancelMs !== null) setTimeout(() => controller.abort('cancelled'), startMs + cancelMs);
      const work = async ({ token }) => {
        const me = { token, weight: options.weight ?? 1, limit: options.mode ? Infinity : (options.limit ?? 1) };
        expect(countHolders(inside.add(me))).toBe(inside.size);
        for (const other of ended) if (countHolders([other, me]) < 2) expect(token).toBeGreaterThan(other.token);
        await sleep(workMs);
        inside.delete(me);
        ended.push(me);
      };
      return track(
        sleep(startMs).then(() =>
          (byRival ? rival : locks).withLock('a', { ...options, signal: controller.signal }, work),
        ),
      );
    });
    await pass(20_000);
    for (const { settled, error } of outcomes) expect([settled, error ?? 'cancelled']).toEqual([true, 'cancelled']);
    expect(vi.getTimerCount()).toBe(0);
    expect(await rival.inspect('a')).toMatchObject({ holders: [], waiters: [] });
  });
  await fc.assert(property, { seed: 20270102, numRuns: 150 });
});
