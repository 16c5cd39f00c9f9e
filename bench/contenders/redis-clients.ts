import { createClient } from '@redis/client';
import { Cluster, Redis } from 'ioredis';
import { parseAddress } from '../../src/address.ts';
import type { Job } from '../race/job.ts';
import { kept } from '../worker/kept.ts';

export async function ioredisAt(port: number): Promise<Redis> {
  const client = new Redis(port, '127.0.0.1');
  await client.ping();
  return client;
}

/** One client for each independent server: three for Redlock, and otherwise one. */
export function ioredisClients({ site, setting }: Job, driver = { Redis, Cluster }): Promise<Redis[]> {
  const { hosts, path } = parseAddress(site.url);
  const options = { enableAutoPipelining: setting.client?.endsWith('auto-pipelined') ?? false };
  const make = () => {
    if (site.kind === 'cluster') return [new driver.Cluster([...hosts], options) as unknown as Redis];
    if (site.kind === 'sentinel') return [new driver.Redis({ ...options, sentinels: [...hosts], name: path.slice(1) })];
    return hosts.map((host) => new driver.Redis({ ...options, ...host }));
  };
  return kept(
    `${setting.client} ${site.url}`,
    () => Promise.all(make().map((client) => client.ping().then(() => client))),
    (clients) => clients.map((client) => client.disconnect()),
  );
}

/** Its default command timeout costs a timer for each command, so the peers run without one. */
export function nodeRedisClients({ site, setting }: Job) {
  const commandOptions = { timeout: undefined };
  return kept(
    `${setting.client} ${site.url}`,
    () => Promise.all(parseAddress(site.url).hosts.map((socket) => createClient({ socket, commandOptions }).connect())),
    (clients) => clients.map((client) => client.destroy()),
  );
}
