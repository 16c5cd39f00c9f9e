import { createClient } from '@redis/client';
import { Redis } from 'ioredis';
import { describe, expect, test } from 'vitest';
import { createLocks } from '../../src/index.ts';
import { redisStore } from '../../src/stores/redis/index.ts';
import { pending, soon } from '../../src/testing/wait.ts';
import { stageOnRedis } from '../suites/on-redis.ts';
import { newName } from '../suites/stage.ts';
import { until } from '../support/until.ts';

const RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) else return 0 end";

describe('beside the classic recipe', () => {
  const { open, send, queued } = stageOnRedis({ prefix: '' });
  const recipe = {
    take: (key, id) => send('SET', key, id, 'NX', 'PX', 30_000),
    release: (key, id) => send('EVAL', RELEASE, 1, key, id),
  };

  test('a lock is the key, value and expiry that the recipe would leave', async () => {
    const [locks, other, key] = [await open(), await open(), newName()];
    await locks.tryAcquire(key, { id: 'request 1', ttlMs: 20_000, renew: false });
    expect(await send('GET', key)).toBe('request 1');
    expect(await send('PTTL', key)).toSatisfy((ms) => ms > 15_000 && ms <= 20_000);
    expect([await other.release(key, 'request 2'), await other.release(key, 'request 1')]).toEqual([false, true]);
    expect(await send('EXISTS', key)).toBe(0);
  });

  test.for([{}, { id: 'ours' }, { mode: 'shared' }, { limit: 3 }])('each keeps the other out: %j', async (options) => {
    const [locks, key] = [await open(), newName()];
    const lock = await locks.acquire(key, options);
    expect([await recipe.take(key, 'theirs'), await recipe.release(key, 'theirs')]).toEqual([null, 0]);
    await lock.release();
    expect(await recipe.take(key, 'theirs')).toBe('OK');
    expect(await locks.tryAcquire(key, options)).toBe(null);
    const waiter = pending(locks.acquire(key, options));
    await queued(locks, key);
    expect([await send('GET', key), waiter.settled]).toEqual(['theirs', false]);
    await recipe.release(key, 'theirs');
    await soon(waiter);
  });

  test("each can release the other's lock by its id", async () => {
    const [locks, key] = [await open(), newName()];
    await recipe.take(key, 'theirs');
    expect([await locks.release(key, 'ours'), await locks.release(key, 'theirs')]).toEqual([false, true]);
    const lock = await locks.acquire(key, { id: 'ours' });
    expect(await recipe.release(key, 'ours')).toBe(1);
    await recipe.take(key, 'theirs');
    expect([await lock.release(), await send('GET', key)]).toEqual([false, 'theirs']);
  });

  test("only a forced revoke clears a recipe client's key", async () => {
    const [locks, key] = [await open(), newName()];
    await recipe.take(key, 'theirs');
    await locks.revoke(key);
    expect(await send('GET', key)).toBe('theirs');
    expect(await locks.revoke(key, { id: 'theirs', force: true })).toBe(true);
    expect(await locks.tryAcquire(key)).not.toBe(null);
  });

  test.for([
    [['SET', 'data'], /no expiry/],
    [['HSET', 'field', 'data'], /type hash/],
    [['RPUSH', 'data'], /type list/],
  ])('a data key counts as held, and is never touched: %j', async ([[command, ...args], said]) => {
    const [locks, key] = [await open(), newName()];
    await send(command, key, ...args);
    const fingerprint = () => send('EVAL', "return redis.sha1hex(redis.call('DUMP', KEYS[1]))", 1, key);
    const before = await fingerprint();
    expect([await locks.tryAcquire(key), await locks.tryAcquire(key, { mode: 'shared' })]).toEqual([null, null]);
    await expect(locks.acquire(key, { waitMs: 300 })).rejects.toThrow(said);
    expect([await locks.release(key, 'data'), await locks.revoke(key, { force: true })]).toEqual([false, false]);
    expect([await fingerprint(), await send('PTTL', key)]).toEqual([before, -1]);
  });
});

describe('keys and messages', () => {
  const { open, send, queued, behindProxy, route, server } = stageOnRedis();

  test('an idle name leaves no key, however it was held and waited for', async () => {
    const [a, b, name] = [await open(), await open(), newName()];
    for (const options of [{}, { id: 'x', meta: 1 }, { mode: 'shared' }, { limit: 2 }]) {
      const lock = await a.acquire(name, options);
      const waiters = [pending(b.withLock(name, () => {})), pending(a.withLock(name, options, () => {}))];
      await queued(a, name);
      await lock.release();
      await Promise.all(waiters);
      expect(await send('KEYS', `*${name}*`)).toEqual([]);
    }
  });

  test.for([
    ['node-redis', (url) => createClient({ url, keyPrefix: 'app:' }).connect(), 'destroy'],
    ['ioredis', (url) => new Redis(url, { keyPrefix: 'app:' }), 'disconnect'],
  ])("a %s client's keyPrefix gives one key throughout, and waiters wake", async ([, make, end]) => {
    const [client, name] = [await make(server().url), newName()];
    const prefixed = createLocks(redisStore(client, { recoveryGraceMs: 0 }), { ttlMs: 30_000 });
    const spelledOut = await open({ prefix: 'app:lock:' });
    try {
      for (const [first, second] of [
        [prefixed, spelledOut],
        [spelledOut, prefixed],
      ]) {
        const lock = await first.acquire(name);
        expect(await send('KEYS', `*${name}*`)).toEqual([`app:lock:${name}`]);
        const waiter = pending(second.withLock(name, () => {}));
        await queued(first, name);
        await lock.release();
        await soon(waiter);
      }
    } finally {
      await prefixed.close();
      client[end]();
    }
  });

  test('a queue that is too long for one script call is granted whole, and dropped whole when it lapses', async () => {
    const [a, b, name] = [await open(), await open(), newName()];
    const writer = await a.acquire(name);
    const reader = { mode: 'shared', renew: false, ttlMs: 3_000 };
    const readers = pending(Promise.all(Array.from({ length: 700 }, () => b.acquire(name, reader))));
    await queued(a, name, 700);
    await writer.release();
    const tokens = (await soon(readers)).map(({ token }) => token);
    const next = await soon(a.acquire(name));
    expect((await readers).filter(({ held }) => held)).toEqual([]);
    expect(next.token).toBeGreaterThan(Math.max(...tokens));
  });

  test.for([{}, { id: 'same' }, { mode: 'shared' }])(
    'a release delivered again leaves the next hold: %j',
    async (options) => {
      const [
        {
          locks,
          proxies: [proxy],
        },
        name,
      ] = [await behindProxy(), newName()];
      const first = await locks.acquire(name, options);
      const stopRecording = proxy.record();
      await first.release();
      const release = stopRecording().filter(({ data }) => data.includes(name));
      const second = await locks.acquire(name, options);
      expect(String(await proxy.replay(release))).toMatch(/^\*/);
      expect(await locks.tryAcquire(name)).toBe(null);
      expect(await second.release()).toBe(true);
    },
  );

  test("a release between a waiter's first try and its subscription still lets it in", async () => {
    const [
      direct,
      name,
      {
        url,
        proxies: [proxy],
      },
    ] = [await open(), newName(), await route()];
    let barred = true;
    proxy.watch(({ connection, data }) => barred && /\r\nsubscribe\r\n/i.test(String(data)) && proxy.cut(connection));
    const locks = await open({}, url);
    const holder = await direct.acquire(name);
    const waiter = pending(locks.acquire(name));
    await queued(direct, name);
    await holder.release();
    barred = false;
    await soon(waiter);
  });

  test("a waiter enters promptly when only its subscriber's connection is cut", async () => {
    const [a, b, name] = [await open(), await open(), newName()];
    const holder = await a.acquire(name);
    const waiter = pending(b.acquire(name));
    await queued(a, name);
    await until(() => send('CLIENT', 'KILL', 'TYPE', 'pubsub'));
    await holder.release();
    await soon(waiter);
  });

  test('a holder whose key is deleted is told, and does not put it back', async () => {
    const [locks, name] = [await open({ ttlMs: 3_000 }), newName()];
    const lock = await locks.acquire(name);
    await send('DEL', `lock:${name}`);
    await until(() => lock.signal.aborted);
    expect([lock.signal.reason.reason, await send('EXISTS', `lock:${name}`)]).toEqual(['removed', 0]);
  });
});
