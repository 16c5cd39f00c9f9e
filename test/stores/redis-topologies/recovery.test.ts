import { describe, expect, test } from 'vitest';
import { startChild } from '../../support/child.ts';
import { machineNow } from '../../support/clock.ts';
import { startProxy } from '../../support/proxy.ts';
import { startRedis } from '../../support/redis.ts';
import { follow, REPLICATION_CONFIG, shutOut } from '../../support/replication.ts';
import { until } from '../../support/until.ts';
import { expectKept, expectToldFirst, holdEveryWay, later, open, running } from './contest.ts';

const GRACE_MS = 4_000;

const start = () => running(startRedis({ config: REPLICATION_CONFIG }));
const urlOf = ({ port }) => `redis://127.0.0.1:${port}`;
const codesOf = ({ warnings }) => warnings.map(({ code }) => code);

/** The holder is behind a proxy, so that a test can let the rival be first at the new server. */
async function holderBehindProxy(graceMs = GRACE_MS) {
  const redis = await start();
  const proxy = await running(startProxy(redis.port));
  return { redis, proxy, holder: await open(urlOf(proxy), graceMs) };
}

async function evictEverything(redis) {
  await redis.send('CONFIG', 'SET', 'maxmemory', 1);
  await until(async () => (await redis.send('EXISTS', 'lock:car')) === 0);
  await redis.send('CONFIG', 'SET', 'maxmemory', '100mb');
}

describe.concurrent('one Redis server', () => {
  test('after an empty restart the holder keeps its lock, though a new process is first at the server', async () => {
    const { redis, proxy, holder } = await holderBehindProxy();
    const rival = await startChild('memory:');
    later(() => rival.kill());
    await rival.run('() => import("@redis/client").then(() => {})');
    const lock = await holder.acquire('car');

    proxy.refuse();
    await redis.restart();
    const entry = rival.run(
      `async ({ emit, now }, url, options) => {
        const locks = await (await import('lockstead')).connect(url, options);
        locks.on('warning', (warning) => emit('warning', warning));
        const { token } = await locks.acquire('car');
        return { token, at: now() };
      }`,
      redis.url,
      { recoveryGraceMs: GRACE_MS },
    );
    await Promise.race([rival.event('warning'), entry]);
    proxy.heal();

    await Promise.race([until(async () => (await holder.inspect('car')).waiters.length > 0), entry]);
    expect(lock.held).toBe(true);
    const releasedAt = machineNow();
    expect(await lock.release()).toBe(true);
    expect((await entry).at).toBeGreaterThan(releasedAt);
    expect((await entry).token).toBeGreaterThan(lock.token);
  });

  test('with the grace turned off, the same restart lets a second holder in', async () => {
    const { redis, proxy, holder } = await holderBehindProxy(0);
    const lock = await holder.acquire('car');
    proxy.refuse();
    await redis.restart();
    const second = await (await open(redis.url, 0)).acquire('car');
    expect([lock.held, second.held]).toEqual([true, true]);
  });

  test('holders of every kind, through every client, keep their locks over a restart', async () => {
    const redis = await start();
    const holder = await open(redis.url, GRACE_MS);
    const kinds = [{ mode: 'shared' }, { limit: 3, weight: 2 }, { id: 'order-1', meta: { a: 1 } }, { renew: false }];
    const locks = [
      ...(await holdEveryWay(redis.url, GRACE_MS)),
      ...(await Promise.all(kinds.map((options, i) => holder.acquire(`kind ${i}`, options)))),
    ];
    await redis.restart();
    const rival = await open(redis.url, GRACE_MS);
    await Promise.all(locks.map((lock) => expectKept(lock, rival)));
  });

  test('after a restart from an old snapshot, the holder displaces the claims in it', async () => {
    const redis = await start();
    const holder = await open(redis.url, GRACE_MS);
    const earlier = await Promise.all([holder.acquire('car'), holder.acquire('van', { mode: 'shared' })]);
    await redis.send('SAVE');
    for (const lock of earlier) await lock.release();
    const locks = await Promise.all(['car', 'van', 'bus'].map((name) => holder.acquire(name)));

    await redis.restart({ snapshot: true });
    const rival = await open(redis.url, GRACE_MS);
    await Promise.all(locks.map((lock) => expectKept(lock, rival)));
  });

  test('a holder that cannot reach the restarted server is told before anyone else enters', async () => {
    const { redis, proxy, holder } = await holderBehindProxy();
    const lock = await holder.acquire('car');
    proxy.drop();
    await redis.restart();
    await expectToldFirst(lock, await open(redis.url, GRACE_MS));
  });

  test('a replica that never got the lock is promoted behind the same address', async () => {
    const { redis, proxy, holder } = await holderBehindProxy();
    const replica = await start();
    await follow(replica, redis);
    await holder.withLock('earlier', () => {});
    // So that its own start explains no pause.
    await until(async () => (await replica.info()).uptime_in_seconds > GRACE_MS / 1_000 + 1);
    await shutOut(redis, 'replica');
    const lock = await holder.acquire('car');

    proxy.refuse();
    await redis.kill();
    await replica.send('REPLICAOF', 'NO', 'ONE');
    expect(await replica.send('EXISTS', 'lock:car')).toBe(0);
    const rival = await open(replica.url, GRACE_MS);
    const kept = expectKept(lock, rival);
    await Promise.race([until(() => rival.warnings.length > 0), kept]);
    proxy.target = replica.port;
    proxy.heal();
    await kept;
    expect(rival.warnings).toEqual([{ code: 'RECOVERY_GRACE', message: expect.stringContaining('promoted') }]);
  });

  test('there is no pause at first use of an old server, nor when a first replica attaches or dies', async () => {
    const [redis, replica] = await Promise.all([start(), start()]);
    await until(async () => (await redis.info()).uptime_in_seconds > GRACE_MS / 1_000 + 1);
    const locks = await open(redis.url, GRACE_MS);
    const lock = await locks.acquire('car', { waitMs: 0 });
    await follow(replica, redis);
    await locks.withLock('van', () => {});
    await replica.kill();
    await expectKept(lock, locks);
    expect(locks.warnings).toEqual([]);
  });

  test('calls wait through a pause, which is never "busy" and gets one warning', async () => {
    const redis = await start();
    const locks = await open(redis.url, GRACE_MS);
    await redis.restart();
    const patient = Promise.all([locks.tryAcquire('car'), locks.acquire('van'), locks.withLock('bus', (lock) => lock)]);
    await until(() => locks.warnings.length > 0);
    await expect(locks.tryAcquire('cab', { waitMs: 200 })).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    expect((await patient).map(({ name }) => name)).toEqual(['car', 'van', 'bus']);
    expect(locks.warnings).toEqual([
      { code: 'RECOVERY_GRACE', message: expect.stringMatching(/started.* for \d\.\d s.*recoveryGraceMs: 0/) },
    ]);
  });

  test.for(['volatile-ttl', 'allkeys-lru'])('a key evicted under %s lets no second holder in', async (policy) => {
    const { redis, proxy, holder } = await holderBehindProxy();
    await redis.send('CONFIG', 'SET', 'maxmemory-policy', policy);
    await redis.send('CONFIG', 'SET', 'maxmemory', '100mb');
    const rival = await open(redis.url, GRACE_MS);
    const lock = await holder.acquire('car');

    proxy.hold();
    await evictEverything(redis);
    const kept = expectKept(lock, rival);
    await Promise.race([until(() => codesOf(rival).includes('RECOVERY_GRACE')), kept]);
    proxy.heal();
    await kept;
    expect(codesOf(rival).sort()).toEqual(['EVICTION_POLICY', 'RECOVERY_GRACE']);
  });

  test.for(['volatile-lru', 'allkeys-lru'])(
    'a server that keeps evicting under %s is unavailable, and says why',
    async (policy) => {
      const redis = await running(startRedis({ args: ['--maxmemory-policy', policy, '--maxmemory', '4mb'] }));
      const fill = () =>
        redis.send(
          'EVAL',
          "for i = 1, 10 do redis.call('SET', ARGV[1] .. i, string.rep('x', 1e5), 'EX', 999) end",
          0,
          Math.random(),
        );
      await until(async () => (await fill()) ?? (await redis.info()).evicted_keys > 0);
      const locks = await open(redis.url, GRACE_MS, 'URL', { ttlMs: 2_000 });
      const filling = setInterval(() => fill().catch(() => {}), 200);
      const error = await locks.acquire('car', { waitMs: Infinity }).catch((reason) => reason);
      clearInterval(filling);
      expect(error).toMatchObject({ code: 'STORE_UNAVAILABLE', message: expect.stringContaining('maxmemory-policy') });
    },
  );

  test('out of memory, holders still renew and release', async () => {
    const redis = await start();
    const locks = await open(redis.url, GRACE_MS);
    const held = await Promise.all(
      [{}, { mode: 'shared' }, { id: 'order-1' }].map((options, i) => locks.acquire(`${i}`, options)),
    );
    await redis.send('CONFIG', 'SET', 'maxmemory', 1);
    await expect(redis.send('SET', 'data', 1)).rejects.toThrow('OOM');
    for (const lock of held) {
      const before = (await locks.inspect(lock.name)).holders[0].expiresAt;
      await until(async () => (await locks.inspect(lock.name)).holders[0].expiresAt > before + 100);
      expect(await lock.release()).toBe(true);
      expect(await redis.send('EXISTS', `lock:${lock.name}`)).toBe(0);
    }
  });
});
