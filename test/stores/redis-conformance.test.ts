import { createClient } from '@redis/client';
import { Redis } from 'ioredis';
import { Redis as Redis5 } from 'ioredis5';
import { Valkey } from 'iovalkey';
import { createClient as createClient5 } from 'redis5';
import { redisStore } from '../../src/stores/redis/index.ts';
import { describeConformance, describeRule } from '../suites/index.ts';
import { redis } from '../support/stores/redis.ts';

const nodeRedis =
  (create, settings = {}) =>
  async ({ url, options }) => {
    const client = await create({ url, ...settings }).connect();
    return { store: redisStore(client, options), close: () => client.destroy() };
  };

const ioredis =
  (Client, settings = {}) =>
  async ({ url, options }) => {
    const client = new Client(url, settings);
    return { store: redisStore(client, options), close: () => client.disconnect() };
  };

describeConformance(redis, {
  '@redis/client 6, with a keyPrefix': nodeRedis(createClient, { keyPrefix: 'app:' }),
  '@redis/client 5': nodeRedis(createClient5),
  'ioredis 6': ioredis(Redis),
  'ioredis 5, with a keyPrefix': ioredis(Redis5, { keyPrefix: 'app[1]*:' }),
  iovalkey: ioredis(Valkey),
});
describeRule(redis, 400);
