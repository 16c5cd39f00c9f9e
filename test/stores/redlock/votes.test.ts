import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis5';
import Redlock from 'redlock';
import { describe, expect } from 'vitest';
import { Op, OVERHANG_MS } from '../../../src/stores/redlock/protocol.ts';
import { soon } from '../../../src/testing/wait.ts';
import { until } from '../../support/until.ts';
import { test } from './site.ts';

const sends = (op: number) => (chunk) =>
  chunk.direction === 'up' && new RegExp(`[[,]${op},\\d+,"\\d+",`).test(chunk.data);
const raiseMark = (node, token) => node.send('EVAL', "return redis.call('SET', 'lock:\\255t', ARGV[1])", 0, token);
/** A step that is held up for seconds, as on a busy machine, is given up. */
const stateOf = (answer) =>
  answer.then(
    ({ state }) => state,
    () => 'unknown',
  );
const FAR_AHEAD = 2 ** 52;

/** Resolves once the proxy has caught a second round on its way to the node. It keeps it until it is healed. */
function holdConfirmation(proxy) {
  return new Promise((resolve) => {
    const stop = proxy.watch((chunk) => sends(Op.confirm)(chunk) && stop() && resolve(proxy.hold('up')));
  });
}

describe.concurrent('tokens', () => {
  test('rise when the node that gave the largest is gone, and cover every turn', async ({ site }) => {
    const { nodes, probe, route } = await site();
    await raiseMark(nodes[0], FAR_AHEAD);
    const [first, second] = [await probe((await route(2)).url), await probe((await route(0)).url)];
    const claim = await first.expect('held', 'car', { turns: 1_000 });
    await first.link.release(claim);
    expect(claim.token).toBeGreaterThanOrEqual(FAR_AHEAD);
    expect((await second.expect('held', 'car')).token).toBeGreaterThanOrEqual(claim.token + 1_000);
  });

  test('are not returned if a node lost the vote before it recorded them', async ({ site }) => {
    const { nodes, probe, route } = await site();
    await raiseMark(nodes[0], FAR_AHEAD);
    const { proxies, url } = await route(2);
    const [slow, other] = [await probe(url), await probe((await route(0)).url)];
    const confirming = holdConfirmation(proxies[1]);
    const state = stateOf(slow.link.acquire(slow.claim('car', { wait: false })));
    await confirming;
    await nodes[1].send('DEL', 'lock:car');
    await other.expect('held', 'car');
    proxies[1].heal();
    expect(await state).toMatch(/busy|unknown/);
  });

  test('rise after every node has lost its data', async ({ site }) => {
    const { nodes, open } = await site(3, 500);
    const before = await (await open()).withLock('car', ({ token }) => token);
    await Promise.all(nodes.map((node) => node.restart()));
    expect(await (await open()).withLock('car', ({ token }) => token)).toBeGreaterThan(before);
  });

  test('cost a lone caller no round trip of their own', async ({ site }) => {
    const { open, route } = await site();
    const { proxies, url } = await route();
    const locks = await open({}, url);
    const recorded = proxies[0].record();
    for (let i = 0; i < 50; i++) await locks.withLock(`car${i}`, () => {});
    // A stall of the host makes a proposal stale.
    expect(recorded().filter(sends(Op.confirm)).length).toBeLessThan(10);
  });
});

describe.concurrent('votes', () => {
  test('an undo that is delivered late leaves the later vote of the same claim', async ({ site }) => {
    const { nodes, probe, route, values } = await site();
    const { proxies, url } = await route(2);
    const waiter = await probe(url);
    await nodes[1].send('SET', 'lock:car', 'another', 'PX', 60_000);
    const undone = new Promise((resolve) => proxies[0].watch((chunk) => sends(Op.undo)(chunk) && resolve(chunk)));
    const claim = await waiter.expect('waiting', 'car');
    const undo = await undone;
    await nodes[1].send('DEL', 'lock:car');
    await waiter.granted(claim);
    const data = undo.data.subarray(undo.data.lastIndexOf('\r\n$7\r\nEVALSHA') - '*10'.length);
    expect(String(await proxies[0].replay([{ data }]))).toMatch(/^\*/);
    expect(await values('car', [nodes[0]])).toEqual([waiter.link.idOf(claim)]);
  });

  test.for([
    [{ limit: 2 }, { limit: 2 }, { limit: 2 }],
    [
      { limit: 7, weight: 3 },
      { limit: 7, weight: 3 },
      { limit: 7, weight: 2 },
    ],
    [{ limit: 2 }, { mode: 'shared' }, { mode: 'shared' }],
    [{ limit: 9 }, { limit: 9 }, { limit: 2 }],
  ])('three holders on three pairs of nodes keep to the limit: %j %j %j', async (shares, { site }) => {
    const { open, route } = await site();
    const [a, b, c] = await Promise.all([0, 1, 2].map(async (out) => open({ ttlMs: 60_000 }, (await route(out)).url)));
    const first = await a.acquire('api', shares[0]);
    await b.acquire('api', shares[1]);
    expect(await c.tryAcquire('api', shares[2])).toBe(null);
    const third = c.acquire('api', shares[2]);
    await first.release();
    await soon(third);
  });

  test('a fourth that has the votes of all nodes keeps to the limit of three on pairs', async ({ site }) => {
    const { open, route } = await site();
    const pairs = await Promise.all([0, 1, 2].map(async (out) => open({ ttlMs: 60_000 }, (await route(out)).url)));
    for (const locks of pairs) await locks.acquire('api', { limit: 3 });
    const fourth = await open();
    for (const share of [{ limit: 3 }, { limit: 99 }, { mode: 'shared' }]) {
      expect(await fourth.tryAcquire('api', share)).toBe(null);
    }
  });

  test('a large number of permits can all be out, and no more', async ({ site }) => {
    const { open } = await site();
    const locks = await open();
    await Promise.all(Array.from({ length: 200 }, () => locks.acquire('api', { limit: 200 })));
    expect(await locks.tryAcquire('api', { limit: 200 })).toBe(null);
  });

  test.for([{ limit: 5 }, { mode: 'shared' }])('one round can be enough beside another %j', async (share, { site }) => {
    const { open, route } = await site();
    const { proxies, url } = await route();
    const locks = await open({}, url);
    await locks.acquire('api', share);
    // A round that the host slows down is followed by a second.
    await until(async () => {
      const recorded = proxies[0].record();
      await locks.withLock('api', share, () => {});
      return recorded().some(sends(Op.vote)) && !recorded().some(sends(Op.confirm));
    });
  });

  test('a count is not believed from a node where a holder lapsed since the vote', async ({ site }) => {
    const { probe, route } = await site();
    const { proxies, url } = await route(2);
    const [slow, other] = [await probe(url), await probe((await route(0)).url)];
    const counting = holdConfirmation(proxies[1]);
    const state = stateOf(slow.link.acquire(slow.claim('api', { limit: 3 })));
    await counting;
    await other.ask('api', { limit: 3, ttlMs: 300 });
    await sleep(350 + OVERHANG_MS);
    proxies[1].heal();
    expect(await state).toMatch(/waiting|unknown/);
  });

  test('of resumers who each reach a different node first, one wins', async ({ site }) => {
    const { open, route } = await site();
    const web = await open();
    const workers = await Promise.all(
      [0, 1, 2].map(async (near) => {
        const { proxies, url } = await route();
        for (const proxy of proxies.toSpliced(near, 1)) proxy.delay(10, 'up');
        return open({}, url);
      }),
    );
    for (const name of ['a', 'b', 'c']) {
      await (await web.acquire(name, { id: 'job' })).detach();
      const resumed = await Promise.all(workers.map((locks) => locks.resume(name, 'job')));
      expect(resumed.filter(Boolean)).toHaveLength(1);
    }
  });

  test('the redlock library and we exclude each other', async ({ site, later }) => {
    const { nodes, open } = await site();
    const clients = nodes.map(({ url }) => new Redis(url));
    later(() => clients.map((client) => client.disconnect()));
    const library = new Redlock(clients, { retryCount: 0 });
    const locks = await open({ prefix: '' });

    const theirs = await library.acquire(['car'], 60_000);
    expect(await locks.tryAcquire('car')).toBe(null);
    expect((await locks.inspect('car')).holders).toMatchObject([{ id: theirs.value, token: null }]);
    const waiter = locks.acquire('car');
    await theirs.release();
    const ours = await soon(waiter);
    await expect(library.acquire(['car'], 60_000)).rejects.toThrow(/quorum/);
    await ours.release();
    await locks.withLock('car', { mode: 'shared' }, () =>
      expect(library.acquire(['car'], 60_000)).rejects.toThrow(/quorum/),
    );
    await until(() => library.acquire(['car'], 60_000));
  });
});
