import { createClient } from '@redis/client';
import { Redis } from 'ioredis';
import { Redis as Redis5 } from 'ioredis5';
import { createClient as createClient5 } from 'redis5';
import { parseAddress } from '../../../src/address.ts';
import { redlockStore } from '../../../src/stores/redis/index.ts';
import { describeConformance } from '../../suites/index.ts';
import { redlock, redlock5 } from '../../support/stores/redlock.ts';

const nodeRedis = (create, settings?) => (socket) => create({ socket, ...settings }).connect();
const ioredis = (Client, settings?) => (socket) => new Client({ ...socket, ...settings });

/** Deals the kinds of client out among the nodes. */
const through =
  (...kinds) =>
  async ({ url, options }) => {
    const clients = await Promise.all(parseAddress(url).hosts.map((host, index) => kinds[index % kinds.length](host)));
    const close = () => clients.map((client) => ('status' in client ? client.disconnect() : client.destroy()));
    return { store: redlockStore(clients, options), close };
  };

const keyPrefix = 'app[1]*:';
describeConformance(redlock, {
  'node-redis 5 and 6': through(nodeRedis(createClient), nodeRedis(createClient5)),
  'ioredis 5 and 6, with a keyPrefix': through(ioredis(Redis, { keyPrefix }), ioredis(Redis5, { keyPrefix })),
});
describeConformance(redlock5, { 'node-redis and ioredis': through(nodeRedis(createClient), ioredis(Redis)) });
