import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { pending, soon } from '../../../src/testing/wait.ts';
import { until } from '../../support/until.ts';
import { test } from './site.ts';

describe.concurrent('waiters', () => {
  test('send nothing while they wait, also where the holder lacks a node', async ({ site }) => {
    const { nodes, open, route } = await site();
    const long = { ttlMs: 60_000 };
    const lock = await (await open(long, (await route(2)).url)).acquire('car');
    const rivals = await Promise.all([open(long), open(long), open(long)]);
    const waiters = rivals.map((locks, i) =>
      pending(locks.withLock('car', { mode: i < 2 ? 'shared' : 'exclusive' }, () => {})),
    );
    await until(async () => (await rivals[0].inspect('car')).waiters.length === 3);
    await until(async () => {
      const recorded = async () => /evalsha:calls=(\d+)/.exec(await nodes[2].send('INFO', 'commandstats'))[1];
      const before = await recorded();
      await sleep(600);
      return (await recorded()) === before;
    }, 8_000);
    await lock.release();
    await soon(Promise.all(waiters));
  });

  test('are served oldest first, even if the oldest is the farthest away', async ({ site }) => {
    const { open, route } = await site();
    const { proxies, url } = await route();
    const [near, far, other] = await Promise.all([open(), open({}, url), open()]);
    const lock = await near.acquire('car');
    const order = [];
    const calls = [];
    for (const [index, locks] of [far, other, near].entries()) {
      calls.push(locks.withLock('car', () => order.push(index)));
      await until(async () => (await near.inspect('car')).waiters.length === index + 1);
      // Tickets come from each client's reading of the nodes' clock, which a busy machine makes late.
      await sleep(400);
    }
    for (const proxy of proxies) proxy.delay(30);
    await lock.release();
    await Promise.all(calls);
    expect(order).toEqual([0, 1, 2]);
  });

  test('enter together if they are readers, however many', async ({ site }) => {
    const { open } = await site();
    const locks = await open({ ttlMs: 60_000 });
    const writer = await locks.acquire('car');
    const readers = Promise.all(Array.from({ length: 300 }, () => locks.acquire('car', { mode: 'shared' })));
    await until(async () => (await locks.inspect('car')).waiters.length === 300);
    await writer.release();
    await soon(readers);
  });

  test('keep their place by checking in, for longer than their first lease', async ({ site }) => {
    const { probe } = await site();
    const [holder, waiter] = [await probe(), await probe()];
    await holder.expect('held', 'car');
    const claim = await waiter.expect('waiting', 'car', { queueMs: 1_500 });
    for (let i = 0; i < 4; i++) {
      await sleep(450);
      expect(await waiter.renew(claim)).toBe('waiting');
    }
    expect((await holder.link.inspect('car', 9)).waiters).toMatchObject([{ nonce: claim.nonce }]);
  });

  test('are all served when more are invited than may try at once', async ({ site }) => {
    const { open } = await site();
    const [holder, waiter] = await Promise.all([open({ ttlMs: 60_000 }), open({ ttlMs: 60_000 })]);
    const names = Array.from({ length: 1_500 }, (_, i) => `car${i}`);
    const held = await Promise.all(names.map((name) => holder.acquire(name)));
    const served = Promise.all(names.map((name) => waiter.withLock(name, () => name)));
    await until(async () => (await waiter.inspect(names.at(-1))).waiters.length === 1);
    await Promise.all(held.map((lock) => lock.release()));
    expect(await soon(served)).toEqual(names);
  });

  test('are not all invited in one script, when many names with many readers are freed together', async ({ site }) => {
    const { nodes, probe } = await site();
    const [holder, readers] = [await probe(), await probe()];
    const names = Array.from({ length: 20 }, (_, i) => `car${i}`);
    const held = await Promise.all(names.map((name) => holder.expect('held', name)));
    await Promise.all(Array.from({ length: 600 }, (_, i) => readers.ask(names[i % 20], { limit: Infinity })));
    await Promise.all([holder.link.diagnose(), readers.link.diagnose()]);
    await nodes[0].send('CONFIG', 'RESETSTAT');
    await Promise.all(held.map((claim) => holder.link.release(claim)));
    // Each invitation rewrites a record.
    const [, invited] = await until(async () => /hset:calls=(\d+)/.exec(await nodes[0].send('INFO', 'commandstats')));
    expect(Number(invited)).toBeLessThan(300);
  });
});
