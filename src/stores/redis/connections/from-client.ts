import { wrongType } from '../../../check.ts';
import type { TopologySource } from '../topology.ts';
import { type Ioredis, ioredisLoan, ioredisRoute } from './drivers/ioredis.ts';
import { type IoredisCluster, ioredisClusterGroup, ioredisSentinelGroup } from './drivers/ioredis-groups.ts';
import { type NodeRedis, nodeRedisLoan, nodeRedisRoute } from './drivers/node-redis.ts';
import {
  type NodeRedisCluster,
  type NodeRedisSentinel,
  nodeRedisClusterGroup,
  nodeRedisSentinelGroup,
} from './drivers/node-redis-groups.ts';
import { WatchedTopology } from './failover/watched-topology.ts';
import { loneTopology } from './lone-topology.ts';

/** A client of node-redis 5 or 6, ioredis 5 or 6, or iovalkey: for one server, for Sentinel or for a Cluster. */
export type RedisClient = { sendCommand(...args: never[]): unknown } & (
  | { readonly isOpen: boolean }
  | { readonly status: string }
);

const ACCEPTED =
  'a client of node-redis 5 or 6 (createClient, createSentinel or createCluster), ioredis 5 or 6, or iovalkey';

function has<Client>(client: unknown, ...members: string[]): client is Client {
  return typeof client === 'object' && client !== null && members.every((member) => member in client);
}

function prefixOf(keyPrefix: string | Buffer | undefined): string {
  return String(keyPrefix ?? '');
}

/**
 * A client of one server carries our commands. A Sentinel or Cluster client only lends its settings: we must know which
 * server each command goes to, and hear from the Sentinels or nodes ourselves.
 */
export function topologyOf(client: RedisClient): TopologySource {
  if (has<NodeRedis>(client, 'withTypeMapping', 'socketEpoch', 'duplicate')) {
    const route = nodeRedisRoute(client, client.options, () => !client.isOpen);
    return () => loneTopology(route, prefixOf(client.options.keyPrefix), nodeRedisLoan(client));
  }
  if (has<NodeRedisSentinel>(client, 'withTypeMapping', 'getSentinelNode')) {
    const prefix = prefixOf(client._keyPrefix);
    return (graceMs) => new WatchedTopology('sentinel', prefix, graceMs, () => nodeRedisSentinelGroup(client));
  }
  if (has<NodeRedisCluster>(client, 'withTypeMapping', 'nodeClient')) {
    const prefix = prefixOf(client._keyPrefix);
    return (graceMs) => new WatchedTopology('cluster', prefix, graceMs, () => nodeRedisClusterGroup(client));
  }
  if (has<IoredisCluster>(client, 'defineCommand', 'status', 'nodes')) {
    const prefix = prefixOf(client.options.keyPrefix);
    return (graceMs) => new WatchedTopology('cluster', prefix, graceMs, () => ioredisClusterGroup(client));
  }
  if (has<Ioredis>(client, 'defineCommand', 'status', 'connector')) {
    const prefix = prefixOf(client.options.keyPrefix);
    if (!client.options.sentinels) {
      return () => loneTopology(ioredisRoute(client, {}, client), prefix, ioredisLoan(client));
    }
    return (graceMs) => new WatchedTopology('sentinel', prefix, graceMs, () => ioredisSentinelGroup(client));
  }
  throw wrongType('client', ACCEPTED, client);
}
