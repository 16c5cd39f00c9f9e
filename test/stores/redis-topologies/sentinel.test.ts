import { describe, expect, test } from 'vitest';
import { connect } from '../../../src/index.ts';
import { shutOut } from '../../support/replication.ts';
import { startSentinelGroup } from '../../support/sentinel.ts';
import { until } from '../../support/until.ts';
import { expectKept, expectToldFirst, holdEveryWay, open, running } from './contest.ts';

/** A holder keeps its lock only if the failover takes less than this. */
const GRACE_MS = 7_000;
const SHORT_GRACE_MS = 2_000;

const start = (options?: object) => running(startSentinelGroup(options));

/** A URL for a client that `strand` can cut off together with the primary. */
const strandedUrl = (group) => `${group.url()}?sentinelUsername=stranded&sentinelPassword=stranded`;

async function strand(group) {
  await Promise.all([
    shutOut(group.primary, 'replica', 'sentinel'),
    ...group.sentinels.map((each) => shutOut(each, 'stranded')),
  ]);
}

describe.concurrent('under Sentinel', () => {
  test('holders keep their locks when the primary dies before replicating them', async () => {
    const group = await start();
    const locks = await holdEveryWay(group.url(), GRACE_MS, '', () => shutOut(group.primary, 'replica'));
    await group.primary.kill();
    await group.elect();
    const rival = await open(group.url(), GRACE_MS);
    await Promise.all(locks.map((lock) => expectKept(lock, rival)));
    expect(rival.warnings).toEqual([{ code: 'RECOVERY_GRACE', message: expect.stringContaining('promoted') }]);
  });

  test('a holder follows a manual failover, though the old primary still answers', async () => {
    const group = await start();
    const lock = await (await open(group.url(), GRACE_MS)).acquire('car');
    await group.failOver();
    await expectKept(lock, await open(group.url(), GRACE_MS));
  });

  test('a holder keeps its lock when the primary restarts before the Sentinels notice', async () => {
    const group = await start();
    const lock = await (await open(group.url(), GRACE_MS)).acquire('car');
    await group.primary.restart();
    await expectKept(lock, await open(group.url(), GRACE_MS));
  });

  test('a holder cut off with the old primary is told before the new one grants, and gets nothing more', async () => {
    const group = await start();
    const old = group.primary;
    const stranded = await open(strandedUrl(group), SHORT_GRACE_MS);
    await stranded.withLock('any pause is over', () => {});
    await shutOut(old, 'replica');
    const lock = await stranded.acquire('car');
    await strand(group);
    await group.elect();
    await group.settle([old]);
    await expectToldFirst(lock, await open(group.url(), SHORT_GRACE_MS));

    await expect(stranded.acquire('van', { waitMs: 500 })).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    expect((await old.info()).role).toBe('master');
  });

  test('when the holder moves to the new primary, the old one does not let in a waiter cut off with it', async () => {
    const group = await start();
    const old = group.primary;
    const [holder, stranded] = await Promise.all([open(group.url(), 10_000), open(strandedUrl(group), 10_000)]);
    const lock = await holder.acquire('car');
    const waiting = stranded.acquire('car');
    waiting.catch(() => {});
    await until(async () => (await holder.inspect('car')).waiters.length > 0);
    await strand(group);
    await group.elect();
    await group.settle([old]);
    await until(() =>
      holder
        .inspect('car')
        .then(() => group.primary.send('PUBSUB', 'CHANNELS', 'lockstead:*'))
        .then(String),
    );
    await holder.inspect('car');

    // As if the holder's key had lapsed there, while the waiter's last check is still well within the grace.
    await old.send('DEL', 'lock:car', 'lock:van');
    const entry = Promise.race([waiting, stranded.acquire('van', { waitMs: 1_000 })]);
    await expect(entry).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    expect(lock.held).toBe(true);
  });

  test('a dead replica and a frozen Sentinel hold up nothing, but one Sentinel of three is not believed', async () => {
    const group = await start();
    const [frozen, second, third] = group.sentinels;
    const alone = await open(group.url(undefined, [third]), 5_000);
    const lock = await alone.acquire('car');
    frozen.freeze();
    await group.servers[1].kill();
    await expectKept(lock, await open(group.url(), 5_000, 'URL', { ttlMs: 3_500 }));

    const last = await alone.acquire('car');
    await second.kill();
    await until(() => last.signal.aborted);
    await third.send('SENTINEL', 'RESET', 'mymaster');
    await expect(connect(group.url(), { ttlMs: 1_000 })).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
  });

  test('Sentinels may have their own password, and mistakes in the URL are final', async () => {
    const group = await start({ sentinelPassword: 'hunter2' });
    const url = `${group.url()}?sentinelPassword=hunter2`;
    for (const way of ['URL', 'node-redis 6', 'ioredis 6']) {
      expect(await (await open(url, 1_000, way)).withLock(way, () => way)).toBe(way);
    }
    const inThree = await open(url.replace('mymaster', 'mymaster/3'), 1_000);
    await inThree.acquire('car');
    expect((await group.primary.info()).db3).toBeDefined();
    await expect((await open(url, 1_000, 'node-redis 5')).acquire('car')).rejects.toThrow('use version 6');

    // With this ttl, an error that was not final would outlast the test.
    const refusal = (wrong) => expect(connect(wrong, { ttlMs: 600_000 })).rejects;
    await refusal(group.url()).toThrow('sentinelPassword');
    await refusal(url.replace('secret', 'wrong')).toThrow('WRONGPASS');
    await refusal(url.replace('mymaster', 'other')).toThrow('No such master');
  });
});
