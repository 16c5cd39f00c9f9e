import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import type { Address } from '../../../address.ts';
import { wrongType } from '../../../check.ts';
import { loadDriver } from '../../load-driver.ts';
import type { TopologySource } from '../topology.ts';
import { loneTopology } from './lone-topology.ts';
import { type NodeRedis, nodeRedisRoute } from './node-redis.ts';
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
  return tls;
}

function databaseOf(path: string): number {
  if (!/^(\/\d{0,9})?$/.test(path)) throw new TypeError('url must have a database number as its path, or no path');
  return Number(path.slice(1));
}

/** Checks the address and loads the driver. Nothing connects until a topology is used. */
export async function topologyAt(address: Address, options: AddressOptions): Promise<TopologySource> {
  const tls = tlsOf(address, options);
  const [first, ...others] = address.hosts;
  if (!first || others.length > 0) throw new TypeError('url must name one host, as in redis://127.0.0.1:6379');
  const login = { username: address.username, password: address.password, database: databaseOf(address.path) };

  const { createClient } = await loadDriver('@redis/client', () => import('@redis/client'));
  const template = createClient({ RESP: 2 }) as unknown as NodeRedis;
  const routeTo = ({ host, port }: Endpoint, settings: object): Route => {
    const secure = tls && { servername: isIP(host) ? undefined : host, ...tls, tls: true };
    return nodeRedisRoute(template, { ...settings, socket: { ...secure, host, port } });
  };
  return () => loneTopology(routeTo({ host: first.host, port: first.port ?? 6379 }, login), '');
}
