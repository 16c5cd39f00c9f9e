import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/index.ts';
import { fence } from '../../src/stores/redis/index.ts';
import { startChild } from '../support/child.ts';
import { type Cluster, startCluster } from '../support/cluster.ts';
import { type Redis, startRedis } from '../support/redis.ts';
import { CLIENTS } from '../support/redis-clients.ts';
import { type SentinelGroup, startSentinelGroup } from '../support/sentinel.ts';

const holder = (token: number) => ({ name: 'stock', token: 2 ** 52 + token });
const superseded = { code: 'LOCK_LOST', reason: 'superseded', lockName: 'stock' };
let server: Redis;
let cluster: Cluster;
let group: SentinelGroup;
let count = 0;

beforeAll(async () => {
  [server, cluster, group] = await Promise.all([startRedis(), startCluster(), startSentinelGroup()]);
});
afterAll(() => Promise.all([server, cluster, group].map((each) => each?.stop())));

async function clientOf(label, url, settings?) {
  const { client, close } = await CLIENTS[label](url, settings);
  onTestFinished(() => void close());
  return client;
}

describe.each(Object.keys(CLIENTS))('through %s', (label) => {
  const settings = label === 'node-redis 5' ? {} : { keyPrefix: 'app:' };

  test.for(['one server', 'Sentinel', 'a Cluster'])('on %s, an older token runs nothing', async (kind) => {
    const url = { 'one server': server.url, Sentinel: group.url(), 'a Cluster': cluster.url() }[kind];
    const client = await clientOf(label, url, settings);
    for (const key of [`stock${count++}`, `{car${count++}}:stock`]) {
      const first = await fence(client, holder(1), key, [
        ['GET', key],
        ['SET', key, 10],
        ['decrby', key, 3],
      ]);
      expect(first).toEqual([null, 'OK', 7]);
      expect(await fence(client, holder(2), key, [['GET', key]])).toEqual(['7']);
      await expect(fence(client, holder(1), key, [['SET', key, 0]])).rejects.toMatchObject(superseded);
      await fence(client, holder(2), key, [['INCR', key]]);
      expect(await client.get(key)).toBe('8');
    }
  });
});

test('a holder that was frozen between its read and its write loses an update without the fence, and never with it', async () => {
  const client = await clientOf('ioredis 6', server.url);
  const options = { recoveryGraceMs: 0, ttlMs: 1_000 };
  await using locks = await connect(server.url, options);
  const child = await startChild(server.url, options);
  onTestFinished(() => child.kill());
  await client.mset('{shop}:fenced', 10, '{shop}:bare', 10);
  await child.acquire('stock');
  await child.run(async ({ held }, url) => {
    const load = new Function('name', 'return import(name)');
    const [{ fence }, { Redis }] = await Promise.all([load('lockstead/redis'), load('ioredis')]);
    const redis = new Redis(url);
    const run = (command) => fence(redis, held.get('stock'), '{shop}:fenced', [command]);
    const [[fenced], bare] = [await run(['GET', '{shop}:fenced']), await redis.get('{shop}:bare')];
    held.set('write', () => redis.set('{shop}:bare', bare - 1).then(() => run(['SET', '{shop}:fenced', fenced - 1])));
  }, server.url);
  child.freeze();
  const sellFive = [
    ['DECRBY', '{shop}:fenced', 5],
    ['DECRBY', '{shop}:bare', 5],
  ];
  await locks.withLock('stock', (lock) => fence(client, lock, '{shop}:fenced', sellFive));
  child.thaw();
  await expect(child.run(({ held }) => held.get('write')())).rejects.toMatchObject({ reason: 'superseded' });
  expect(await client.mget('{shop}:fenced', '{shop}:bare')).toEqual(['5', '9']);
});

test('the key prefix goes on every key of a command and on no value, and clients that split it differently agree', async () => {
  const [prefixed, bare] = [
    await clientOf('ioredis 6', server.url, { keyPrefix: 'p:' }),
    await clientOf('node-redis 6', server.url),
  ];
  const bytes = Buffer.from([0, 255, 10]);
  await fence(prefixed, holder(2), 'a', [
    ['MSET', 'a', 'b', 'b', bytes],
    ['RENAME', 'b', 'c'],
  ]);
  expect([await bare.get('p:a'), await prefixed.getBuffer('c')]).toEqual(['b', bytes]);
  await expect(fence(bare, holder(1), 'p:a', [])).rejects.toMatchObject(superseded);
});

test('keepMs lets the mark expire, which it otherwise never does', async () => {
  const client = await clientOf('ioredis 6', server.url);
  await fence(client, holder(1), '{order}', [], { keepMs: 60_000 });
  expect(await client.pttl('{order}:lockstead-fence')).toBeGreaterThan(0);
  await fence(client, holder(1), '{order}', []);
  expect(await client.pttl('{order}:lockstead-fence')).toBe(-1);
});

test('bad input is refused before anything is written', async () => {
  const client = await clientOf('ioredis 6', server.url);
  const write = ['SET', 'untouched', 1];
  const bad = [
    [['SETT', 'a', 1], /commands\[1\] is not a command/],
    [['GET'], /commands\[1\] has the wrong number/],
    [['FLUSHALL'], /must be a data command/],
    [['ZUNIONSTORE', 'a', 1, 'b'], /fixed places/],
    [['SET', 'a', undefined], /each word of commands/],
    ['GET a', /each of commands/],
    [['DEL', ...Array(5_000).fill('a')], /at most 5000 words/],
  ];
  for (const [command, message] of bad)
    await expect(fence(client, holder(1), 'untouched', [write, command])).rejects.toThrow(message);
  await expect(fence(client, { name: 'a' }, 'untouched', [write])).rejects.toThrow(/lock.token/);
  await expect(fence(client, holder(1), '', [write])).rejects.toThrow(/resource/);
  await expect(fence({}, holder(1), 'untouched', [write])).rejects.toThrow(/client must be/);
  await expect(fence(client, holder(1), 'untouched', [write], { ttl: 1 })).rejects.toThrow(/Unknown option/);
  expect(await client.keys('untouched*')).toEqual([]);
  expect(await fence(client, holder(1), 'a', [['EXISTS', ...Array(4_999).fill('none')]])).toEqual([0]);
});

test.for(Object.keys(CLIENTS))('in a Cluster, %s is refused keys of another slot, and nothing runs', async (label) => {
  const client = await clientOf(label, cluster.url());
  const refusal = { name: 'TypeError', message: expect.stringContaining('one hash tag') };
  await expect(
    fence(client, holder(2), 'c', [
      ['SET', 'c', 1],
      ['MSET', 'c', 1, 'a', 1],
    ]),
  ).rejects.toMatchObject(refusal);
  await expect(fence(client, holder(2), 'c}', [])).rejects.toMatchObject(refusal);
  expect(await fence(client, holder(1), 'c', [['MGET', 'c', '{c}:more']])).toEqual([[null, null]]);
});

test('in a Cluster, the mark moves with its slot', async () => {
  const client = await clientOf('ioredis 6', cluster.url());
  await fence(client, holder(2), 'b', [['SET', 'b', 1]]);
  const [[from], [to]] = cluster.shards;
  await cluster.moveSlot(await from.send('CLUSTER', 'KEYSLOT', 'b'), from, to);
  await expect(fence(client, holder(1), 'b', [['SET', 'b', 0]])).rejects.toMatchObject(superseded);
});

test('in a Cluster, nothing runs while the mark has moved and the data has not', async () => {
  const client = await clientOf('ioredis 6', cluster.url(), { maxRedirections: 2, retryDelayOnTryAgain: 1 });
  await fence(client, holder(2), '{f}', [['SET', '{f}', 1]]);
  const [[from], [to]] = cluster.shards;
  await cluster.moveSlot(await from.send('CLUSTER', 'KEYSLOT', 'f'), from, to, async () => {
    await from.send('MIGRATE', '127.0.0.1', to.port, '{f}:lockstead-fence', 0, 5_000);
    // Both nodes turn it away. Whether the last word is TRYAGAIN, ASK or MOVED depends on the server's version.
    for (const token of [1, 3])
      await expect(fence(client, holder(token), '{f}', [['INCR', '{f}']])).rejects.toThrow(/Cluster redirections/);
  });
  expect(await fence(client, holder(2), '{f}', [['GET', '{f}']])).toEqual(['1']);
});

test('calls run in the order in which they were made, also where one has a command that is new to the client', async () => {
  const client = await clientOf('node-redis 6', server.url);
  const run = (...command) => fence(client, holder(1), 'log', [command]);
  await run('RPUSH', 'log', 'a');
  const replies = await Promise.all([run('LPOP', 'log'), run('RPUSH', 'log', 'b'), run('LLEN', 'log')]);
  expect(replies).toEqual([['a'], [1], [1]]);
});
