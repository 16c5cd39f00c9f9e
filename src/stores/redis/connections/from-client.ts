import { wrongType } from '../../../check.ts';
import type { TopologySource } from '../topology.ts';
import { type Ioredis, ioredisLoan, ioredisRoute } from './ioredis.ts';
import { loneTopology } from './lone-topology.ts';
import { type NodeRedis, nodeRedisLoan, nodeRedisRoute } from './node-redis.ts';

/** A client of node-redis 5 or 6, ioredis 5 or 6, or iovalkey: for one server, for Sentinel or for a Cluster. */
export type RedisClient = { sendCommand(...args: never[]): unknown } & (
  | { readonly isOpen: boolean }
  | { readonly status: string }
);

const ACCEPTED =
  'a client of node-redis 5 or 6 (createClient, createSentinel or createCluster), ioredis 5 or 6, or iovalkey';

function has(client: unknown, ...members: string[]): boolean {
  return typeof client === 'object' && client !== null && members.every((member) => member in client);
}

export function topologyOf(client: RedisClient): TopologySource {
  if (has(client, 'withTypeMapping', 'socketEpoch', 'duplicate')) {
    const redis = client as unknown as NodeRedis;
    const route = nodeRedisRoute(redis, redis.options, () => !redis.isOpen);
    return () => loneTopology(route, String(redis.options.keyPrefix ?? ''), nodeRedisLoan(redis));
  }
  if (has(client, 'defineCommand', 'status', 'connector')) {
    const redis = client as unknown as Ioredis;
    const route = ioredisRoute(redis, redis.options, redis);
    return () => loneTopology(route, String(redis.options.keyPrefix ?? ''), ioredisLoan(redis));
  }
  throw wrongType('client', ACCEPTED, client);
}
