import { describe, expect } from 'vitest';
import { createLocks } from '../../../src/index.ts';
import { pending, soon } from '../../../src/testing/wait.ts';
import { until } from '../../support/until.ts';
import { borrowed, test } from './site.ts';

const HARMS = { stopped: (node) => node.kill(), frozen: (node) => node.freeze() };

async function everyCall(locks, other) {
  await Promise.all([locks.ready(), other.ready()]);
  const lock = await locks.acquire('car', { id: 'job' });
  await lock.extend(20_000);
  expect(await other.tryAcquire('car')).toBe(null);
  const waiter = pending(other.acquire('car', { limit: 2 }));
  await until(async () => (await locks.inspect('car')).waiters.length === 1);
  const listed = [];
  for await (const { name } of locks.list()) listed.push(name);
  expect(listed).toEqual(['car']);
  await lock.detach();
  expect(await (await other.resume('car', 'job')).release()).toBe(true);
  await waiter;
  expect(await locks.revoke('car', { force: true })).toBe(true);
  const once = async (each) => (await each.once('job', { keepMs: 60_000 }, () => {})).ran;
  expect([await once(locks), await once(other)]).toEqual([true, false]);
  const findings = await locks.diagnose();
  await Promise.all([locks.close({ timeoutMs: 0 }), other.close({ timeoutMs: 0 })]);
  return findings.filter(({ remedy }) => remedy).map(({ detail }) => detail);
}

describe.concurrent.each(Object.keys(HARMS))('with a minority %s', (harm) => {
  // A borrowed client never gives up on a frozen server, so a call that waited for one would never end.
  test.for([3, 5])('no call on %i borrowed clients waits for it', async (count, { site, later }) => {
    const { nodes, url, options } = await site(count);
    const { store, close } = await borrowed(['ioredis 6', 'node-redis 6'])({ url, options });
    later(close);
    const out = nodes.slice(0, count >> 1);
    await Promise.all(out.map(HARMS[harm]));
    const problems = await everyCall(createLocks(store), createLocks(store));
    expect(problems).toEqual(
      expect.arrayContaining(out.map((_, i) => expect.stringContaining(`node ${i + 1} of ${count} is out`))),
    );
  });

  test('connect and every call by URL get by without it, and use it once it is back', async ({ site }) => {
    const { nodes, open, untilOnAll } = await site();
    await HARMS[harm](nodes[1]);
    await everyCall(await open(), await open());
    const lock = await (await open({ ttlMs: 3_000 })).acquire('late');
    await (harm === 'frozen' ? nodes[1].thaw() : nodes[1].restart());
    await untilOnAll(lock);
  });

  test('a split vote on the others is undone, and waits for nobody', async ({ site, later }) => {
    const { nodes, url, options, values } = await site();
    const { store, close } = await borrowed(['ioredis 6'])({ url, options });
    later(close);
    const locks = createLocks(store);
    later(() => locks.close({ timeoutMs: 0 }));
    await locks.ready();
    await HARMS[harm](nodes[2]);
    await nodes[1].send('SET', 'lock:car', 'another', 'PX', 60_000);

    expect(await soon(locks.tryAcquire('car'))).toBe(null);
    await until(async () => (await values('car', [nodes[0]]))[0] === null);
    await expect(locks.acquire('car', { waitMs: 1_000 })).rejects.toMatchObject({ code: 'LOCK_TIMEOUT' });
    const waiter = locks.acquire('car');
    await nodes[1].send('DEL', 'lock:car');
    expect((await soon(waiter)).held).toBe(true);
  });

  test('rivals who split the others all get their turn', async ({ site }) => {
    const { nodes, open } = await site();
    const rivals = await Promise.all([open(), open(), open()]);
    await HARMS[harm](nodes[0]);
    const tokens = [];
    await Promise.all(
      rivals.map(async (locks) => {
        for (let i = 0; i < 15; i++) await locks.withLock('car', ({ token }) => tokens.push(token));
      }),
    );
    expect(tokens).toEqual([...new Set(tokens)].sort((a, b) => a - b));
  });
});

test('with a majority stopped, a call is unavailable and not busy, and leaves no vote', async ({ site }) => {
  const { nodes, open, values } = await site();
  const locks = await open();
  await Promise.all([nodes[0].kill(), nodes[1].kill()]);
  await expect(locks.tryAcquire('car', { waitMs: 1_000 })).rejects.toMatchObject({
    code: 'STORE_UNAVAILABLE',
    message: expect.stringContaining('2 of 3 Redlock nodes failed'),
  });
  await until(async () => (await values('car', [nodes[2]]))[0] === null);
});

test('a node that missed a release is sent it when it is back', async ({ site }) => {
  const { open, route, values, untilOnAll } = await site();
  const { proxies, url } = await route();
  const lock = await (await open({ ttlMs: 60_000 }, url)).acquire('car');
  await untilOnAll(lock);
  proxies[0].refuse();
  expect(await lock.release()).toBe(true);
  expect(await values('car')).toEqual([lock.id, null, null]);
  proxies[0].heal();
  await until(async () => (await values('car'))[0] === null);
});

test('a call that finds one node down and another frozen goes on when the first is back', async ({ site, later }) => {
  const { nodes, options, route } = await site();
  const { proxies, url } = await route(0);
  const { store, close } = await borrowed(['ioredis 6'])({ url, options });
  later(close);
  const locks = createLocks(store, { ttlMs: 60_000 });
  later(() => locks.close({ timeoutMs: 0 }));
  await locks.withLock('car', () => {});
  nodes[1].freeze();
  const call = pending(locks.acquire('car'));
  await expect(locks.acquire('other', { waitMs: 1_200 })).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
  proxies[0].heal();
  expect((await call).held).toBe(true);
});
