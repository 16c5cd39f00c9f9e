import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis as IoRedis } from 'ioredis';
import { Mutex, RedlockMutex, Semaphore } from 'redis-semaphore';
import Redlock from 'redlock';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect, createLocks } from '../../src/index.ts';
import { redisStore } from '../../src/stores/redis/index.ts';
import { type Redis, startRedis } from '../support/redis.ts';
import { until } from '../support/until.ts';

let servers: Redis[];
const opened = [];
beforeAll(async () => {
  servers = await Promise.all([1, 2, 3].map(() => startRedis()));
});
afterAll(async () => {
  for (const each of opened.reverse()) await (each.close?.({ timeoutMs: 0 }) ?? each.disconnect());
  await Promise.all(servers.map((server) => server.stop()));
});

const kept = (each) => opened.push(each) && each;
const client = (options = {}, server = servers[0]) => kept(new IoRedis(server.port, '127.0.0.1', options));
const clients = () => servers.map((server) => client({}, server));
const open = async (prefix?, url = servers[0].url) => kept(await connect(url, { prefix, recoveryGraceMs: 0 }));
const redlockUrl = () => `redlock://${servers.map(({ port }) => `127.0.0.1:${port}`)}`;

// Each old library, as a function that tries a name once, and gives what releases it or else nothing.

const recipe = (redis) => async (name) => {
  const id = randomUUID();
  const release = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end";
  return (await redis.set(name, id, 'PX', 30_000, 'NX')) && (() => redis.eval(release, 1, name, id));
};

function redlock(nodes) {
  const library = new Redlock(nodes, { retryCount: 0 });
  return async (names) => {
    const lock = await library.acquire([names].flat(), 30_000).catch(() => undefined);
    // It reports a failure if it had won only some of the nodes that answer first.
    return lock && (() => lock.release().catch(() => {}));
  };
}

const semaphoreLibrary =
  (Kind, redis, ...limit) =>
  async (name) => {
    const lock = new Kind(redis, name, ...limit, { acquireAttemptsLimit: 1, retryInterval: 1, lockTimeout: 30_000 });
    return (await lock.tryAcquire()) && (() => lock.release());
  };

const underOld = (tryOld, name) => async (work) => {
  const release = await until(() => tryOld(name));
  return work().finally(release);
};

/** The most that were inside at once, while each of these ways to lock was used by four callers. */
async function mostInside(...ways): Promise<number> {
  let [inside, most] = [0, 0];
  const work = async () => {
    most = Math.max(most, ++inside);
    await sleep(3);
    inside--;
  };
  const caller = async (way) => {
    for (let turn = 0; turn < 5; turn++) await way(work).then(() => sleep(turn * 4));
  };
  await Promise.all(ways.flatMap((way) => [way, way, way, way]).map(caller));
  return most;
}

const MOVES = {
  'the plain recipe': async () => [recipe(client()), await open('')],
  redlock: async () => [redlock([client()]), await open('')],
  'redlock on three servers': async () => [redlock(clients()), await open('', redlockUrl())],
  'redlock with a keyPrefix, by URL': async () => [redlock([client({ keyPrefix: 'app:' })]), await open('app:')],
  Mutex: async () => [semaphoreLibrary(Mutex, client()), await open('mutex:')],
  RedlockMutex: async () => [semaphoreLibrary(RedlockMutex, clients()), await open('mutex:', redlockUrl())],
  'Mutex with a keyPrefix, on the same client': async () => {
    const shared = client({ keyPrefix: 'app:' });
    const store = redisStore(shared, { prefix: 'mutex:', recoveryGraceMs: 0 });
    return [semaphoreLibrary(Mutex, shared), kept(createLocks(store))];
  },
};

test.concurrent.for(Object.keys(MOVES))('beside %s, neither side enters while the other holds', async (name) => {
  const [tryOld, locks] = await MOVES[name]();
  const releaseOld = await tryOld(name);
  expect(await locks.tryAcquire(name)).toBe(null);
  const waiting = locks.acquire(name);
  await releaseOld();
  const lock = await waiting;
  expect(await tryOld(name)).toBeFalsy();
  await lock.release();
  expect(await mostInside(underOld(tryOld, name), (work) => locks.withLock(name, work))).toBe(1);
});

test('with the default prefix, the two sides would both hold', async () => {
  expect(await redlock([client()])('unprefixed')).toBeTruthy();
  expect(await (await open()).tryAcquire('unprefixed')).not.toBe(null);
});

test('locks on several names exclude each other through any one name, and a refusal leaves the rest free', async () => {
  const [tryOld, locks] = await MOVES.redlock();
  const releaseOld = await tryOld(['b', 'c']);
  expect(await locks.tryAcquire(['a', 'b'])).toBe(null);
  await (await tryOld('a'))();
  await releaseOld();
  await locks.withLock(['a', 'b'], async () => expect(await tryOld(['b', 'c'])).toBeFalsy());
  expect(await mostInside(underOld(tryOld, ['b', 'c']), (work) => locks.withLock(['a', 'b'], work))).toBe(1);
});

describe('from a Semaphore of two', () => {
  async function versions(name) {
    const locks = await open();
    const old = underOld(semaphoreLibrary(Semaphore, client(), 2), name);
    const ours = (work) => locks.withLock(name, { limit: 2 }, work);
    return { old, both: (work) => old(() => ours(work)), ours };
  }

  test('two deploys never pass the limit', async () => {
    const { old, both, ours } = await versions('two deploys');
    expect([await mostInside(old, both), await mostInside(both, ours)]).toEqual([2, 2]);
  });

  test('one deploy would', async () => {
    const { old, ours } = await versions('one deploy');
    expect(await old(() => old(() => ours(async () => 'a third holder')))).toBe('a third holder');
  });
});
