import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { connect } from '../../src/index.ts';
import { pending } from '../../src/testing/wait.ts';
import { LONG_MS } from '../suites/stage.ts';
import { startProxy } from '../support/proxy.ts';
import { startRedis } from '../support/redis.ts';
import { follow } from '../support/replication.ts';
import { until } from '../support/until.ts';

const GRACE_MS = 3_000;

/** A server of the test's own behind one address, past its first grace. */
async function setUp({ onTestFinished }, graceMs = GRACE_MS) {
  const closing = (thing, end) => {
    onTestFinished(() => thing[end]({ timeoutMs: 0 }));
    return thing;
  };
  const [server, spare] = [closing(await startRedis(), 'stop'), closing(await startRedis(), 'stop')];
  const front = closing(await startProxy(server.port), 'stop');
  const open = async (port = front.port) => {
    const locks = closing(
      await connect(`redis://127.0.0.1:${port}`, { ttlMs: LONG_MS, recoveryGraceMs: graceMs }),
      'close',
    );
    const warnings = [];
    return Object.assign(
      locks.on('warning', (warning) => warnings.push(warning)),
      { warnings },
    );
  };
  await until(async () => (await spare.info()).uptime_in_seconds * 1000 > graceMs + 1_000);
  return { server, spare, front, open, closing };
}

const evictAll =
  (policy: string) =>
  async ({ server }) => {
    await server.send('CONFIG', 'SET', 'maxmemory-policy', policy);
    await server.send('CONFIG', 'SET', 'maxmemory', 1);
    await until(async () => (await server.send('EXISTS', 'lock:plain', 'lock:permits')) === 0);
    await server.send('CONFIG', 'SET', 'maxmemory', 0);
  };

const LOSSES = {
  'restarts empty': ({ server }) => server.restart(),
  'restarts from an old snapshot': ({ server }) => server.restart({ snapshot: true }),
  async 'is replaced by a replica that lagged'({ server, spare, front }) {
    await server.kill();
    await spare.send('REPLICAOF', 'NO', 'ONE');
    front.target = spare.port;
  },
  'evicts under allkeys-lru': evictAll('allkeys-lru'),
  'evicts under volatile-ttl': evictAll('volatile-ttl'),
};

const KINDS = {
  plain: {},
  named: { id: 'request', meta: { a: 1 } },
  fixed: { renew: false },
  readers: { mode: 'shared' },
  permits: { limit: 3, weight: 2 },
};
const NAMES = Object.keys(KINDS);

describe.concurrent('a server that may have forgotten', { timeout: 60_000 }, () => {
  test.for(Object.keys(LOSSES))('%s: holders keep their locks, and a newcomer waits', async (loss, context) => {
    const setting = await setUp(context);
    const { server, spare, open, closing } = setting;
    const locks = await open();
    const takeAll = () => Promise.all(NAMES.map((name) => locks.acquire(name, KINDS[name])));

    // The snapshot and the replica have earlier holds of the same names.
    const replication = closing(await startProxy(server.port), 'stop');
    await follow(spare, replication);
    const earlier = await takeAll();
    await until(() => spare.send('EXISTS', 'lock:permits'));
    await server.send('SAVE');
    replication.refuse();
    await Promise.all(earlier.slice(0, 3).map((lock) => lock.release()));
    const held = [
      ...earlier.slice(3),
      ...(await Promise.all(NAMES.slice(0, 3).map((name) => locks.acquire(name, KINDS[name])))),
    ];
    held.push(await locks.acquire('new readers', KINDS.readers), await locks.acquire('new'));

    await LOSSES[loss](setting);
    const newcomer = await open();
    // It waits through the grace, and only then says what is busy and what is free.
    const tries = await Promise.all([...held, { name: 'free' }].map(({ name }) => newcomer.tryAcquire(name)));
    expect(tries.map((lock) => lock?.name)).toEqual([...held.map(() => undefined), 'free']);
    expect(newcomer.warnings.filter(({ code }) => code === 'RECOVERY_GRACE')).toEqual([
      { code: 'RECOVERY_GRACE', message: expect.stringMatching(/for [\d.]+ s.*recoveryGraceMs: 0/) },
    ]);
    expect((await newcomer.inspect('named')).holders).toMatchObject([{ id: 'request', meta: { a: 1 } }]);
    for (const lock of held) {
      expect([lock.name, lock.held, await lock.release()]).toEqual([lock.name, true, true]);
      expect((await newcomer.tryAcquire(lock.name))?.token).toBeGreaterThan(lock.token);
    }
  });

  test('a holder that cannot reconnect is told before anyone else enters, whatever its ttl', async (context) => {
    const { server, front, open } = await setUp(context);
    const lock = await (await open()).acquire('x');
    front.refuse();
    await server.restart();
    const next = await (await open(server.port)).acquire('x');
    expect([lock.held, next.token > lock.token]).toEqual([false, true]);
  });

  test('a lock that is put back lasts for as long as its holder counts on it', async (context) => {
    const { server, open } = await setUp(context);
    const locks = await open();
    const held = [await locks.acquire('renewing'), await locks.acquire('fixed', { renew: false })];
    for (const lock of held) await lock.extend(200);
    await server.restart();
    for (const lock of held) {
      await until(() => server.send('EXISTS', `lock:${lock.name}`));
      expect(await server.send('PTTL', `lock:${lock.name}`)).toBeGreaterThan(GRACE_MS);
    }
  });

  test('a permit that an old snapshot shows as detached is not handed over twice', async (context) => {
    const { server, open } = await setUp(context);
    const locks = await open();
    await (await locks.acquire('x', { id: 'job', limit: 2 })).detach();
    await server.send('SAVE');
    const held = [await locks.resume('x', 'job'), await locks.acquire('x', { limit: 2 })];
    await server.restart({ snapshot: true });
    expect(await (await open()).resume('x', 'job')).toBe(null);
    expect(held.map((lock) => lock.held)).toEqual([true, true]);
  });

  test('a server that keeps evicting gets one warning, and an error that names the setting', async (context) => {
    const { server, open } = await setUp(context, 1_000);
    await server.send('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');
    await server.send('CONFIG', 'SET', 'maxmemory', 1);
    const locks = await open();
    const call = pending(locks.acquire('x', { waitMs: 4_000 }));
    await expect(call).rejects.toMatchObject({
      code: 'STORE_UNAVAILABLE',
      message: expect.stringMatching(/maxmemory-policy/),
    });
    expect(locks.warnings.filter(({ code }) => code === 'EVICTION_POLICY')).toHaveLength(1);
  });
});

describe.concurrent('a server that has forgotten nothing', { timeout: 60_000 }, () => {
  test('has no pause at first use, or when a replica attaches or dies', async (context) => {
    const { server, spare, open } = await setUp(context);
    const locks = await open();
    const lock = await locks.acquire('x');
    for (const change of [() => follow(spare, server), () => spare.kill(), () => server.send('SCRIPT', 'FLUSH')]) {
      await change();
      await locks.withLock('y', () => {});
    }
    expect([await lock.release(), locks.warnings]).toEqual([true, []]);
  });

  test('lets holders renew and release when it is out of memory', async (context) => {
    const { server, open } = await setUp(context);
    const locks = await open();
    const held = await Promise.all(NAMES.map((name) => locks.acquire(name, KINDS[name])));
    await server.send('CONFIG', 'SET', 'maxmemory', 1);
    await expect(server.send('SET', 'data', 'x')).rejects.toThrow(/OOM/);
    await sleep(GRACE_MS + 200);
    for (const lock of held) expect([lock.held, await lock.release()]).toEqual([true, true]);
    expect(await server.send('EXISTS', ...NAMES.map((name) => `lock:${name}`))).toBe(0);
  });
});
