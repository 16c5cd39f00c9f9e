import { createClient, createCluster, createSentinel } from '@redis/client';
import { Cluster, Redis } from 'ioredis';
import { parseAddress } from '../../src/address.ts';
import type { Job, Site } from '../race/job.ts';
import { kept } from '../worker/kept.ts';

export async function ioredisAt(port: number): Promise<Redis> {
  const client = new Redis(port, '127.0.0.1');
  await client.ping();
  return client;
}

/** One client for each independent server: three for Redlock, and otherwise one. */
export function ioredisClients({ site, setting }: Pick<Job, 'site' | 'setting'>): Promise<Redis[]> {
  const { hosts, path, password } = parseAddress(site.url);
  const options = { password, enableAutoPipelining: setting.client?.endsWith('auto-pipelined') ?? false };
  function make(): Redis[] {
    if (site.kind === 'cluster') return [new Cluster([...hosts], options) as unknown as Redis];
    if (site.kind === 'sentinel') return [new Redis({ ...options, sentinels: [...hosts], name: path.slice(1) })];
    return hosts.map((host) => new Redis({ ...options, ...host }));
  }
  return kept(
    `${setting.client} ${site.url}`,
    () => Promise.all(make().map((client) => client.ping().then(() => client))),
    (clients) => clients.map((client) => client.disconnect()),
  );
}

/** The default command timeout of node-redis costs a timer for each command, so the peers run without one. */
const commandOptions = { timeout: undefined };

function keptNodeRedis<T extends { connect(): Promise<unknown>; destroy(): unknown }>(key: string, make: () => T) {
  async function connected(): Promise<T> {
    const client = make();
    await client.connect();
    return client;
  }
  return kept(`node-redis ${key}`, connected, (client) => client.destroy());
}

export function nodeRedisClients({ url }: Site) {
  const { hosts } = parseAddress(url);
  return Promise.all(
    hosts.map((socket) => keptNodeRedis(`${socket.port}`, () => createClient({ socket, commandOptions }))),
  );
}

/** Sends a command for one key through node-redis, with as little in between as the topology allows. */
export async function nodeRedisSender(site: Site): Promise<(key: string, command: string[]) => Promise<unknown>> {
  const { hosts, path, password } = parseAddress(site.url);
  if (site.kind === 'cluster') {
    const rootNodes = hosts.map((socket) => ({ socket }));
    const cluster = await keptNodeRedis(site.url, () => createCluster({ rootNodes, commandOptions }));
    return (key, command) => cluster.sendCommand(key, false, command, commandOptions);
  }
  if (site.kind === 'sentinel') {
    const options = { name: path.slice(1), sentinelRootNodes: hosts as never, reserveClient: true, commandOptions };
    const sentinel = await keptNodeRedis(site.url, () =>
      createSentinel({ ...options, nodeClientOptions: { password } }),
    );
    return (_, command) => sentinel.sendCommand(false, command, commandOptions);
  }
  const [client] = await nodeRedisClients(site);
  return (_, command) => (client as NonNullable<typeof client>).sendCommand(command);
}
