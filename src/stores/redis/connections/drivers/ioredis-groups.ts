import { setTimeout as sleep } from 'node:timers/promises';
import { type ClusterView, clusterCouncil } from '../failover/cluster-council.ts';
import type { Group } from '../failover/council.ts';
import { type SentinelView, sentinelCouncil } from '../failover/sentinel-council.ts';
import { clientEnded } from '../refusal.ts';
import { type AddressMap, type Endpoint, mapped, type Route } from '../wire.ts';
import { hasEnded, type Ioredis, type IoredisLife, ioredisRoute, wake } from './ioredis.ts';

export interface IoredisCluster extends IoredisLife {
  nodes(): Ioredis[];
}

/** The settings of a client that was given `sentinels`. */
export function ioredisSentinelGroup(client: Ioredis): Group<SentinelView> {
  const { options } = client;
  const natMap = options.natMap as AddressMap | null;
  const toPrimary = { tls: options.enableTLSForSentinelMode ? options.tls : undefined };
  const toSentinel = {
    username: options.sentinelUsername,
    password: options.sentinelPassword,
    tls: options.sentinelTLS,
    db: 0,
  };
  const routeTo = (endpoint: Endpoint, settings: object): Route =>
    ioredisRoute(client, { ...settings, ...endpoint, sentinels: null }, client);
  const listed = options.sentinels as Partial<Endpoint>[];
  return {
    council: sentinelCouncil(options.name as string),
    routes: {
      seeds: listed.map(({ host = 'localhost', port = 26_379 }) => routeTo({ host, port }, toSentinel)),
      witness: (endpoint) => routeTo(mapped(endpoint, natMap), toSentinel),
      primary: (endpoint) => routeTo(mapped(endpoint, natMap), toPrimary),
    },
  };
}

/** The settings of a Cluster client are read from its clients of single nodes, which it makes once it starts to connect. */
export async function ioredisClusterGroup(cluster: IoredisCluster): Promise<Group<ClusterView>> {
  wake(cluster);
  for (let polls = 0; cluster.nodes().length === 0 && polls < 100 && !hasEnded(cluster); polls++) await sleep(5);
  const nodes = cluster.nodes();
  // Only a node that was given to the constructor can have credentials of its own.
  const template = nodes.find(({ options }) => options.password) ?? nodes[0];
  if (!template) throw hasEnded(cluster) ? clientEnded() : new Error('The Redis Cluster client is not connected');
  const routeTo = (endpoint: Endpoint): Route =>
    ioredisRoute(template, { ...mapped(endpoint, cluster.options.natMap as AddressMap | undefined) }, cluster);
  const seeds = nodes.map(({ options: { host, port } }) => ioredisRoute(template, { host, port }, cluster));
  return { council: clusterCouncil, routes: { seeds, witness: routeTo, primary: routeTo } };
}
