import { describe, expect } from 'vitest';
import { lossOf, pending } from '../../../src/testing/wait.ts';
import { until } from '../../support/until.ts';
import { test } from './site.ts';

const GRACE_MS = 2_500;

describe.concurrent('when nodes restart', () => {
  // With no grace, a restarted node gets its vote back only because another vouches for it.
  test.for([GRACE_MS, 0])(
    'one at a time, every kind of lock is kept, with a grace of %i',
    async (graceMs, { site }) => {
      const { nodes, open, values } = await site(3, graceMs);
      const locks = await open({ ttlMs: 4_000 });
      const kinds = [{}, { id: 'job' }, { mode: 'shared' }, { limit: 2 }, { renew: false, ttlMs: 60_000 }];
      const held = await Promise.all(kinds.map((options, i) => locks.acquire(`car${i}`, options)));
      const untilOn = (among) =>
        until(async () => (await Promise.all(held.map(({ name }) => values(name, among)))).flat().every(Boolean));
      await untilOn(nodes);
      const rival = await open();
      const waiters = held.map(({ name }) => pending(rival.acquire(name)));
      for (const node of nodes) {
        await node.restart();
        await until(async () => (await node.send('EXISTS', ...held.map(({ name }) => `lock:${name}`))) === held.length);
        // The rival's passing vote would look the same, but only for a moment.
        await Promise.all(held.map((lock) => lock.extend(1_000)));
      }
      await rival.withLock('other', () => {});
      expect(held.map((lock) => lock.held)).toEqual(held.map(() => true));
      expect(waiters.filter(({ settled }) => settled)).toEqual([]);
      expect(await Promise.all(held.map((lock) => lock.release()))).toEqual(held.map(() => true));
      for (const [i, next] of (await Promise.all(waiters)).entries()) expect(next.token).toBeGreaterThan(held[i].token);
    },
  );

  test('all at once, the holder keeps its lock and a new process waits', async ({ site }) => {
    const { nodes, open } = await site(3, GRACE_MS + 1_500);
    const lock = await (await open()).acquire('car');
    await Promise.all(nodes.map((node) => node.restart()));
    const rival = await open();
    expect(await rival.tryAcquire('car')).toBe(null);
    expect(rival.warnings).toEqual(['RECOVERY_GRACE']);
    expect(await lock.release()).toBe(true);
    expect((await rival.acquire('car')).token).toBeGreaterThan(lock.token);
  });

  test('empty, under a holder that had a bare majority and cannot say so, nobody else enters', async ({ site }) => {
    const { nodes, open, route } = await site(3, GRACE_MS);
    const { proxies, url } = await route(2);
    const lock = await (await open({ ttlMs: 60_000 }, url)).acquire('car');
    proxies[1].refuse();
    await nodes[1].restart();
    const next = await (await open()).acquire('car');
    expect(lock.held).toBe(false);
    expect(next.token).toBeGreaterThan(lock.token);
  });

  test('a renewal wins a node that never had the vote, while the one that had it dies', async ({ site }) => {
    const { probe, route } = await site();
    const { proxies, url } = await route(2);
    const holder = await probe(url);
    const claim = await holder.expect('held', 'car');
    proxies[1].refuse();
    proxies[2].heal();
    expect(await until(() => holder.renew(claim))).toBe('held');
  });
});

describe.concurrent('a renewal does not bring back', () => {
  test('a lock that was deleted on every node', async ({ site }) => {
    const { nodes, probe, values } = await site();
    const holder = await probe();
    const claim = await holder.expect('held', 'car');
    await until(async () => (await values('car')).every((value) => value?.includes(`.${claim.token}@`)));
    await Promise.all(nodes.map((node) => node.send('DEL', 'lock:car')));
    expect(await holder.renew(claim)).toBe('gone');
    expect(await values('car')).toEqual([null, null, null]);
  });

  test('a lock that most nodes have given to another, though it is renewed with locks that stand', async ({ site }) => {
    const { nodes, probe, values } = await site();
    const holder = await probe();
    const claims = await Promise.all([0, 1, 2].map((i) => holder.expect('held', `car${i}`)));
    const onAll = async (claim) => (await values(claim.name)).every((value) => value?.includes(`.${claim.token}@`));
    await Promise.all(claims.map((claim) => until(() => onAll(claim))));
    for (const node of nodes.slice(1)) await node.send('SET', 'lock:car1', 'another', 'PX', 60_000);
    await nodes[0].send('DEL', 'lock:car2');
    expect(await Promise.all(claims.map((claim) => holder.renew(claim)))).toEqual(['held', 'gone', 'held']);
    await until(() => onAll(claims[2]));
  });

  test('a lock that was revoked, through a node that missed that', async ({ site }) => {
    const { open, probe, route, values } = await site();
    const { proxies, url } = await route();
    const holder = await probe(url);
    const claim = await holder.expect('held', 'car');
    await until(async () => (await values('car')).every(Boolean));
    expect(await (await open({}, (await route(0)).url)).revoke('car', { force: true })).toBe(true);
    proxies[2].refuse();
    expect(await until(() => holder.renew(claim))).toBe('revoked');
  });

  test('a lock whose holder reaches only a minority', async ({ site }) => {
    const { open, route } = await site();
    const { proxies, url } = await route();
    const lock = await (await open({ ttlMs: 1_500 }, url)).acquire('car');
    for (const proxy of proxies.slice(1)) proxy.drop();
    await (await open()).acquire('car');
    expect(lock.held).toBe(false);
    expect(await lossOf(lock)).toBe('expired');
  });
});
