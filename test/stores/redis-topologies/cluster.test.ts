import { describe, expect, test } from 'vitest';
import { connect } from '../../../src/index.ts';
import { SLOTS, slotOf, tagOfSlot } from '../../../src/stores/redis/connections/slots.ts';
import { startCluster } from '../../support/cluster.ts';
import { shutOut } from '../../support/replication.ts';
import { until } from '../../support/until.ts';
import { expectKept, expectToldFirst, holdEveryWay, open, running } from './contest.ts';

/** A holder keeps its lock only if the failover takes less than this. */
const GRACE_MS = 8_000;
const SHORT_GRACE_MS = 2_000;

const start = (options?: object) => running(startCluster(options));
/** A name on the first, second or third primary. */
const on = (shard: number, name: string) => `{${'bca'[shard]}}${name}`;

test('each slot has a tag, and the choice of it never changes', () => {
  for (let slot = 0; slot < SLOTS; slot++) expect(slotOf(`lock:${tagOfSlot(slot)}x`)).toBe(slot);
  expect([0, 8_192, SLOTS - 1].map(tagOfSlot)).toMatchInlineSnapshot(`
    [
      "{afps}",
      "{bdcn}",
      "{bskk}",
    ]
  `);
});

describe.concurrent('in a Cluster', () => {
  test('a URL for one server that names a Cluster node is refused, with the URL to use', async () => {
    const { shards } = await start();
    const outcomes = await Promise.allSettled(shards.map(([node]) => connect(node.url).then((locks) => locks.close())));
    const errors = outcomes.filter(({ reason }) => reason).map(({ reason }) => reason.message);
    expect(errors).toEqual(Array(3).fill(expect.stringContaining('redis+cluster://')));
  });

  test('holders keep their locks when a primary dies before replicating them, and the others never pause', async () => {
    const cluster = await start({ password: 'secret' });
    const [, shard] = cluster.shards;
    const locks = await holdEveryWay(cluster.url(), GRACE_MS, on(1, ''), () => shutOut(shard[0], 'replica'));
    await shard[0].kill();
    const elected = cluster.elect(shard);

    const rival = await open(cluster.url(), GRACE_MS);
    await elected;
    await rival.withLock([on(0, 'car'), on(2, 'car')], () => {});
    expect(rival.warnings).toEqual([]);
    await Promise.all(locks.map((lock) => expectKept(lock, rival)));
    expect(rival.warnings).toEqual([{ code: 'RECOVERY_GRACE', message: expect.stringContaining('promoted') }]);
    await expect(connect(cluster.url(':wrong@'), { ttlMs: 600_000 })).rejects.toThrow('WRONGPASS');
  });

  test('a holder cut off with the old primary is told before the new one grants, and gets nothing more', async () => {
    const cluster = await start();
    const [, shard] = cluster.shards;
    const [old] = shard;
    const stranded = await open(cluster.url('stranded:stranded@'), SHORT_GRACE_MS);
    await cluster.isolate(old);
    const lock = await stranded.acquire(on(1, 'car'));
    await Promise.all(cluster.nodes.map((node) => node !== old && shutOut(node, 'stranded')));
    await cluster.elect(shard);
    await expectToldFirst(lock, await open(cluster.url(), SHORT_GRACE_MS));

    await expect(stranded.acquire(on(1, 'van'), { waitMs: 500 })).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    // Left to itself, the old primary would still have granted.
    expect(await old.send('SET', on(1, 'data'), 1)).toBe('OK');
  });

  test('holders keep their locks through each kind of manual failover', async () => {
    const cluster = await start();
    const holder = await open(cluster.url(), GRACE_MS);
    const locks = await Promise.all([0, 1, 2].map((shard) => holder.acquire(on(shard, 'car'))));
    for (const [i, how] of [[], ['FORCE'], ['TAKEOVER']].entries()) {
      const [old] = cluster.shards[i];
      await cluster.failOver(cluster.shards[i], ...how);
      await until(async () => (await old.info()).role === 'slave');
    }
    const rival = await open(cluster.url(), GRACE_MS);
    await Promise.all(locks.map((lock) => expectKept(lock, rival)));
  });

  test('locking goes on while slots move, a replica dies and another primary is frozen', async () => {
    const cluster = await start();
    const [[first, replica], [second], [third]] = cluster.shards;
    const [holder, rival] = await Promise.all([open(cluster.url(), GRACE_MS), open(cluster.url(), GRACE_MS)]);

    const names = Array.from({ length: 300 }, (_, i) => [`${i}`, `锁{${i}`, `{}${i}{a}`, `}{é${i}}`][i % 4]);
    await holder.withLock(names, async () => {
      for (const name of names.slice(0, 8)) expect(slotOf(`lock:${name}`)).toBe(await cluster.slotOf(`lock:${name}`));
      const counts = await Promise.all(
        [first, second, third].map(async (node) => (await node.send('KEYS', 'lock:*')).length),
      );
      expect(Math.min(...counts)).toBeGreaterThan(50);
    });
    holder.warnings.length = 0;

    // The lock is held with a waiter behind it, so its helper keys move too.
    const lock = await holder.acquire(on(0, 'car'), { id: 'order-1' });
    const waiting = rival.acquire(lock.name);
    await until(async () => (await holder.inspect(lock.name)).waiters.length > 0);
    let midway: Promise<string>;
    await cluster.moveSlot(slotOf(lock.name), first, second, async () => {
      midway = rival.withLock(on(0, 'van'), () => 'entered');
      await rival.withLock('{f}on the same primary', () => {});
    });
    expect(await midway).toBe('entered');
    expect(await second.send('GET', `lock:${lock.name}`)).toBe('order-1');
    expect(await lock.release()).toBe(true);
    await expectKept(await waiting, holder);

    // The slot in which the first primary keeps its own record.
    await cluster.moveSlot(5_460, first, second);
    await replica.kill();
    third.freeze();
    const newcomer = await open(cluster.url(undefined, [third, first]), GRACE_MS, 'URL', { ttlMs: 3_500 });
    await expectKept(await holder.acquire('{f}car'), newcomer);
    // The prefix alone is a key of the frozen primary, which connecting must not depend on.
    await open(cluster.url(), GRACE_MS, 'URL', { ttlMs: 3_500, prefix: 'a' });
    expect([...holder.warnings, ...rival.warnings, ...newcomer.warnings]).toEqual([]);
  });
});
