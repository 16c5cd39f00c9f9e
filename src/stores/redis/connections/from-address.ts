import { isIP } from 'node:net';
import { type ConnectionOptions, createSecureContext } from 'node:tls';
import type { Address } from '../../../address.ts';
import { checkText, wrongType } from '../../../check.ts';
import { loadDriver } from '../../load-driver.ts';
import type { TopologySource } from '../topology.ts';
import { type NodeRedis, nodeRedisRoute } from './drivers/node-redis.ts';
import { clusterCouncil } from './failover/cluster-council.ts';
import { sentinelCouncil } from './failover/sentinel-council.ts';
import { WatchedTopology } from './failover/watched-topology.ts';
import { loneTopology } from './lone-topology.ts';
import type { Endpoint, Route } from './wire.ts';

export interface AddressOptions {
  /** For a `rediss` URL: options of `tls.connect`, such as `ca`, `cert` and `key`. */
  readonly tls?: ConnectionOptions;
  /** For a Sentinel URL: the Sentinels' own credentials. Those before the @ are the data servers'. */
  readonly sentinelUsername?: string;
  readonly sentinelPassword?: string;
}

/** The options that `topologyAt` reads. It ignores others. All but `tls` may also be in the URL's query. */
export const ADDRESS_OPTIONS: readonly string[] = ['tls', 'sentinelUsername', 'sentinelPassword'];

function tlsOf(address: Address, options: AddressOptions): object | undefined {
  const tls: unknown = options.tls ?? address.query.tls;
  const secure = /^(rediss|redlocks)/.test(address.scheme);
  if (tls === undefined) return secure ? {} : undefined;
  if (typeof tls !== 'object' || tls === null) throw wrongType('tls', 'an object of options for tls.connect', tls);
  if (!secure) throw new TypeError('tls needs a URL that asks for TLS, such as rediss://');
  try {
    // Read once, not for each connection.
    return { secureContext: createSecureContext(tls), ...tls };
  } catch (cause) {
    throw new TypeError('tls has a certificate or key that cannot be read', { cause });
  }
}

function databaseOf(path: string): number {
  if (!/^(\/\d{0,9})?$/.test(path)) throw new TypeError('url must end in a database number, such as /2, or in none');
  return Number(path.slice(1));
}

function sentinelOption(
  address: Address,
  options: AddressOptions,
  key: 'sentinelUsername' | 'sentinelPassword',
): string | undefined {
  const value = options[key] ?? address.query[key];
  if (value === undefined) return undefined;
  if (!address.scheme.endsWith('+sentinel')) throw new TypeError(`${key} needs a redis+sentinel:// URL`);
  return checkText(key, value, 1, 4_096);
}

/** Checks the address and loads the driver. Nothing connects until a topology is used. */
export async function topologyAt(address: Address, options: AddressOptions): Promise<TopologySource> {
  const kind = address.scheme.split('+')[1];
  const tls = tlsOf(address, options);
  const seeds = address.hosts.map(({ host, port }) => ({ host, port: port ?? (kind === 'sentinel' ? 26_379 : 6_379) }));
  const [first] = seeds;
  if (!first) throw new TypeError('url must name a host, as in redis://127.0.0.1:6379');
  if (!kind && seeds.length > 1) {
    throw new TypeError('url names several hosts: start it with redis+sentinel://, redis+cluster:// or redlock://');
  }
  const [, name = '', path = ''] = (kind === 'sentinel' ? /^\/([^/]+)(.*)/s : /()(.*)/s).exec(address.path) ?? [];
  if (kind === 'sentinel' && !name)
    throw new TypeError('url must name the primary, as in redis+sentinel://host/mymaster');
  const login = { username: address.username, password: address.password, database: databaseOf(path) };
  if (kind === 'cluster' && login.database > 0) throw new TypeError('url of a Cluster must have no database number');
  const sentinelLogin = {
    username: sentinelOption(address, options, 'sentinelUsername'),
    password: sentinelOption(address, options, 'sentinelPassword'),
  };

  const { RedisClient } = await loadDriver('@redis/client', () => import('@redis/client'));
  // Not `createClient`, which spends tens of milliseconds on making a method for each command.
  const template = new RedisClient({ RESP: 2 }) as unknown as NodeRedis;
  const routeWith =
    (settings: object) =>
    ({ host, port }: Endpoint): Route => {
      const secure = tls && { servername: isIP(host) ? undefined : host, ...tls, tls: true };
      return nodeRedisRoute(template, { ...settings, socket: { ...secure, host, port } });
    };
  const primary = routeWith(login);
  if (!kind) return () => loneTopology(primary(first), '');
  const witness = kind === 'sentinel' ? routeWith(sentinelLogin) : primary;
  const routes = { seeds: seeds.map(witness), witness, primary };
  return (graceMs) =>
    kind === 'sentinel'
      ? new WatchedTopology(kind, '', graceMs, () => ({ council: sentinelCouncil(name), routes }))
      : new WatchedTopology('cluster', '', graceMs, () => ({ council: clusterCouncil, routes }));
}
