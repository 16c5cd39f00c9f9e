import { createClient, createClientPool, RESP_TYPES } from '@redis/client';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseAddress } from '../../../src/address.ts';
import { connect, createLocks } from '../../../src/index.ts';
import { topologyAt } from '../../../src/stores/redis/connections/from-address.ts';
import { topologyOf } from '../../../src/stores/redis/connections/from-client.ts';
import { redisStore } from '../../../src/stores/redis/index.ts';
import { startProcess } from '../../support/processes.ts';
import { startProxy } from '../../support/proxy.ts';
import { type Redis, startRedis } from '../../support/redis.ts';
import { CLIENTS } from '../../support/redis-clients.ts';
import { until } from '../../support/until.ts';
import { later, open, running } from './contest.ts';

let redis: Redis;
beforeAll(async () => {
  redis = await running(startRedis({ password: 'secret' }));
});

async function behindProxy() {
  const proxy = await running(startProxy(redis.port));
  return { proxy, url: `redis://:secret@127.0.0.1:${proxy.port}` };
}

function listen(topology, channel: string): string[] {
  const heard = [];
  later(() => topology.close());
  topology.subscribe(channel, {
    up: () => heard.push('up'),
    down: () => heard.push('down'),
    message: (text) => heard.push(text),
  });
  return heard;
}

test('anything but a supported client is refused at once', () => {
  for (const wrong of [
    undefined,
    null,
    'redis://127.0.0.1',
    {},
    Promise.resolve(),
    createClientPool(),
    createClient().legacy(),
  ]) {
    expect(() => redisStore(wrong)).toThrow(/client must be a client of node-redis 5 or 6.*ioredis.*iovalkey/);
  }
});

test.for([
  ['redis://', {}, 'must name a host'],
  ['redis://127.0.0.1:1,127.0.0.1:2', {}, 'redis+cluster://'],
  ['redis://127.0.0.1:1/one', {}, 'database number'],
  ['redis://127.0.0.1:1', { tls: {} }, 'rediss://'],
  ['rediss://127.0.0.1:1?tls=yes', {}, 'tls must be an object'],
  ['rediss://127.0.0.1:1', { tls: { cert: 'not a certificate' } }, 'tls'],
  ['redis://127.0.0.1:1?sentinelPassword=x', {}, 'redis+sentinel://'],
  ['redis+sentinel://127.0.0.1:1', {}, 'must name the primary'],
  ['redis+sentinel://127.0.0.1:1/mymaster', { sentinelPassword: 7 }, 'sentinelPassword must be a string'],
  ['redis+cluster://127.0.0.1:1/2', {}, 'no database number'],
])('%s with %o is bad input', async ([url, options, said]) => {
  await expect(topologyAt(parseAddress(url), options)).rejects.toMatchObject({
    name: 'TypeError',
    message: expect.stringContaining(said),
  });
});

describe.concurrent('connections', () => {
  const asOthers = {
    typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer, [RESP_TYPES.NUMBER]: String, [RESP_TYPES.MAP]: Map },
  };

  test.for([
    ['node-redis 6', { RESP: 3, keyPrefix: 'app:', commandOptions: asOthers }],
    ['node-redis 6', { RESP: 2, commandOptions: asOthers }],
    ['node-redis 5', { RESP: 3, commandOptions: asOthers }],
    ['ioredis 6', { keyPrefix: 'app:', enableAutoPipelining: true }],
    ['ioredis 6', { replyMapping: 'resp3' }],
    ['ioredis 5', { keyPrefix: 'app:', stringNumbers: true }],
    ['iovalkey', { lazyConnect: true, enableOfflineQueue: false }],
  ])('commands and replies are plain through %s with %o', async ([label, settings]) => {
    const { client, close } = await CLIENTS[label](redis.url, settings);
    later(close);
    const topology = topologyOf(client)(0);
    later(() => topology.close());
    const server = topology.locate('any');
    expect(topology.keyPrefix).toBe(settings.keyPrefix ?? '');
    expect(await server.send(['EVAL', 'return {1, "é", KEYS[1]}', '1', 'key'])).toEqual([1, 'é', 'key']);
    expect(await server.send(['CONFIG', 'GET', 'maxmemory'])).toEqual(['maxmemory', '0']);
  });

  test('a client that lends only its settings lends the database that it has selected', async () => {
    const { client, close } = await CLIENTS['ioredis 6'](redis.url, { stringNumbers: true });
    later(close);
    await client.select(5);
    await createLocks(redisStore(client, { recoveryGraceMs: 0 })).withLock('car', async () => {
      expect(await client.exists('lock:car')).toBe('1');
    });
  });

  test.for(Object.keys(CLIENTS))('%s is never closed by us, and our subscriber ends with it', async (label) => {
    const { proxy, url } = await behindProxy();
    const { client, close } = await CLIENTS[label](url);
    const first = createLocks(redisStore(client, { recoveryGraceMs: 0 }));
    await first.withLock(label, () => {});
    await first.close();
    expect(await client.ping()).toBe('PONG');

    const topology = topologyOf(client)(0);
    const heard = listen(topology, label);
    await until(() => heard.includes('up'));
    await close();
    await until(() => proxy.connections === 0);
    await expect(topology.locate('any').send(['PING'])).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
  });

  test.for(['ioredis 6', 'ioredis 5'])('a wrong password on %s is final, and is not repeated', async (label) => {
    const locks = await open(redis.url.replace('secret', 'hunter2'), 0, label);
    const error = await locks.acquire('car').catch((reason) => reason);
    expect(error).toMatchObject({ code: 'STORE_UNAVAILABLE', message: expect.stringContaining('WRONGPASS') });
    expect(error.cause).toBeUndefined();
  });

  test("a command is not left in the user's offline queue", async () => {
    const { proxy, url } = await behindProxy();
    const { client, close } = await CLIENTS['ioredis 6'](url, { maxRetriesPerRequest: null });
    later(close);
    const server = topologyOf(client)(0).locate('any');
    await server.send(['PING']);
    proxy.refuse();
    await until(() => client.status !== 'ready');
    await expect(server.send(['SET', 'late', '1'])).rejects.toThrow();
    proxy.heal();
    expect(await client.exists('late')).toBe(0);
  });

  test('connections of our own that go silent are dropped and made again', async () => {
    const { proxy, url } = await behindProxy();
    const topology = (await topologyAt(parseAddress(url), {}))(0);
    const [server, heard] = [topology.locate('any'), listen(topology, 'silence')];
    await topology.ready();
    await until(() => heard.includes('up'));

    proxy.drop();
    await expect(server.send(['PING'])).rejects.toThrow('has not answered');
    await until(() => heard.includes('down'));
    proxy.heal();
    await until(() => heard.at(-1) === 'up');
    expect([await server.send(['PUBLISH', 'silence', 'hello']), server.connects]).toEqual([1, 1]);
    await until(() => heard.includes('hello'));
  });

  test('a connection that is slow but answering is kept, and commands keep their order while it opens', async () => {
    const { proxy, url } = await behindProxy();
    const topology = (await topologyAt(parseAddress(url), {}))(0);
    later(() => topology.close());
    const server = topology.locate('any');
    proxy.delay(150);
    const replies = [];
    const end = performance.now() + 3_000;
    await until(() => replies.push(server.send(['INCR', 'order'])) && performance.now() > end);
    expect(await Promise.all(replies)).toEqual(replies.map((_, i) => i + 1));
    expect(server.connects).toBe(0);
  });

  test.for(['redis://HOST', 'redis+sentinel://HOST/mymaster', 'redis+cluster://HOST'])(
    'a process exits once connect has given up on a silent %s',
    async (form) => {
      const { proxy } = await behindProxy();
      proxy.drop();
      const url = form.replace('HOST', `127.0.0.1:${proxy.port}`);
      const script = `require('lockstead').connect('${url}', { ttlMs: 300 }).catch(({ code }) => {
        console.log(code);
        setImmediate(() => setImmediate(() => console.log(process.getActiveResourcesInfo().filter((kind) => /TCP|Timeout/.test(kind)))));
      })`;
      const child = startProcess(process.execPath, ['-e', script]);
      expect(await child.exited).toBe(0);
      await until(() => child.output.includes(']'));
      expect(child.output).toBe('STORE_UNAVAILABLE\n[]\n');
    },
  );

  test('a URL of the wrong kind for its server is final', async () => {
    for (const url of [
      `${redis.url.replace(':', '+sentinel:')}/mymaster?sentinelPassword=secret`,
      redis.url.replace(':', '+cluster:'),
    ]) {
      await expect(connect(url, { ttlMs: 600_000 })).rejects.toThrow(/refused the connection: ERR/);
    }
  });
});
