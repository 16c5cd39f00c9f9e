import * as nodeRedis6 from '@redis/client';
import * as ioredis6 from 'ioredis';
import * as ioredis5 from 'ioredis5';
import * as iovalkey from 'iovalkey';
import * as nodeRedis5 from 'redis5';
import { parseAddress } from '../../src/address.ts';
import { createLocks } from '../../src/index.ts';
import { redisStore } from '../../src/stores/redis/index.ts';

/** The user's own client of the servers that a Lockstead URL names. `settings` are for the client as a whole. */
type Opener = (url: string, settings?: object) => Promise<{ client; close(): unknown }>;

function partsOf(url: string) {
  const { scheme, hosts, username, password, path, query } = parseAddress(url);
  return { kind: scheme.split('+')[1], hosts, login: { username, password }, name: path.slice(1), query };
}

const nodeRedis =
  (driver): Opener =>
  async (url, settings) => {
    const { kind, hosts, login, name, query } = partsOf(url);
    const sentinelClientOptions = { username: query.sentinelUsername, password: query.sentinelPassword };
    const make = {
      sentinel: () =>
        driver.createSentinel({
          name,
          sentinelRootNodes: hosts,
          nodeClientOptions: login,
          sentinelClientOptions,
          ...settings,
        }),
      cluster: () =>
        driver.createCluster({ rootNodes: hosts.map((socket) => ({ socket })), defaults: login, ...settings }),
    };
    const client = make[kind]?.() ?? driver.createClient({ url, ...settings });
    await client.on('error', () => {}).connect();
    return { client, close: () => client.isOpen && client.destroy() };
  };

const ioredis =
  ({ default: driver }): Opener =>
  async (url, settings) => {
    const { kind, hosts, login, name, query } = partsOf(url);
    const make = {
      sentinel: () => new driver({ name, sentinels: hosts, ...login, ...query, ...settings }),
      cluster: () => new driver.Cluster(hosts, { redisOptions: login, ...settings }),
    };
    const client = make[kind]?.() ?? new driver(url, settings);
    client.on('error', () => {});
    return { client, close: () => client.disconnect() };
  };

export const CLIENTS = {
  'node-redis 6': nodeRedis(nodeRedis6),
  'node-redis 5': nodeRedis(nodeRedis5),
  'ioredis 6': ioredis(ioredis6),
  'ioredis 5': ioredis(ioredis5),
  iovalkey: ioredis(iovalkey),
};

/** For `describeConformance`. */
export function borrow(label: keyof typeof CLIENTS, settings?: object) {
  return async ({ url, options }) => {
    const { client, close } = await CLIENTS[label](url, settings);
    return { store: redisStore(client, options), close };
  };
}

/** An instance on the user's own client, and what ends both. */
export async function locksThrough(label: keyof typeof CLIENTS, url: string, { ttlMs, ...options }, settings?: object) {
  const { store, close } = await borrow(label, settings)({ url, options });
  const locks = createLocks(store, { ttlMs });
  return { locks, close: () => locks.close({ timeoutMs: 0 }).then(close) };
}
