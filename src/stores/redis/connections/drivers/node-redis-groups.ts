import { StoreUnavailableError } from '../../../../errors.ts';
import { Connection } from '../connection.ts';
import { type ClusterView, clusterCouncil } from '../failover/cluster-council.ts';
import type { Group } from '../failover/council.ts';
import { fieldsOf, type SentinelView, sentinelCouncil } from '../failover/sentinel-council.ts';
import { clientEnded } from '../refusal.ts';
import { type AddressMap, type Endpoint, mapped, type Route } from '../wire.ts';
import { type NodeRedis, type NodeRedisOptions, nodeRedisRoute } from './node-redis.ts';

interface NodeRedisGroup {
  readonly isOpen: boolean;
  readonly _keyPrefix?: string | Buffer;
}

interface SentinelSettings {
  readonly name: string;
  readonly sentinelRootNodes: readonly Endpoint[];
  readonly sentinelClientOptions?: NodeRedisOptions;
  readonly nodeAddressMap?: AddressMap;
}

export interface NodeRedisSentinel extends NodeRedisGroup {
  readonly _self: object;
  /** From version 6. */
  readonly duplicate?: (this: object) => object;
  getSentinelNode(): Endpoint | undefined;
  _execute<T>(isReadonly: false, run: (primary: NodeRedis) => T): Promise<T>;
}

type ClusterMember = Endpoint & { readonly client?: NodeRedis };

export interface NodeRedisCluster extends NodeRedisGroup {
  readonly _options: { readonly nodeAddressMap?: AddressMap };
  readonly masters: readonly ClusterMember[];
  readonly replicas: readonly ClusterMember[];
  nodeClient(node: ClusterMember): NodeRedis | Promise<NodeRedis>;
}

function router(owner: NodeRedisGroup, template: NodeRedis, options: NodeRedisOptions, map?: AddressMap) {
  return (endpoint: Endpoint): Route => {
    const socket = { ...options.socket, ...mapped(endpoint, map) };
    return nodeRedisRoute(template, { ...options, socket }, () => !owner.isOpen);
  };
}

/** A Sentinel client keeps its options private, but `duplicate` passes them to the constructor of its `this`. */
function settingsOf({ duplicate, _self }: NodeRedisSentinel): SentinelSettings | undefined {
  return duplicate?.call(Object.assign(Object.create({ constructor: Object }), { _self })) as
    | SentinelSettings
    | undefined;
}

const NO_LOGIN = { username: undefined, password: undefined, credentialsProvider: undefined, database: 0 };

/**
 * Version 5 shows only the Sentinel and the primary that it is using. So that Sentinel is reached as the primary is (one
 * with no password takes any), and asked what it calls that primary.
 */
async function inferSettings(client: NodeRedisSentinel, primary: NodeRedis): Promise<SentinelSettings> {
  const { socket, password } = primary.options;
  const sentinelClientOptions = { socket, ...(password && { username: 'default', password }) };
  const sentinel = client.getSentinelNode();
  if (!sentinel) throw new Error('The Redis Sentinel client is not connected');
  const connection = new Connection(router(client, primary, { ...NO_LOGIN, ...sentinelClientOptions })(sentinel));
  try {
    const groups = ((await connection.send(['SENTINEL', 'MASTERS'])) as unknown[]).map(fieldsOf);
    const name = groups.find(({ ip, port }) => ip === socket?.host && Number(port) === socket?.port)?.name;
    if (!name) throw new Error('The Sentinels do not name the primary that this node-redis 5 client uses');
    return { name, sentinelRootNodes: [sentinel], sentinelClientOptions };
  } catch (error) {
    if (!(error instanceof StoreUnavailableError)) throw error;
    const remedy = 'node-redis 5 does not reveal how it logs in to Sentinels: use version 6 or a redis+sentinel:// URL';
    throw new StoreUnavailableError(`${error.message} (${remedy})`);
  } finally {
    connection.close();
  }
}

export async function nodeRedisSentinelGroup(client: NodeRedisSentinel): Promise<Group<SentinelView>> {
  if (!client.isOpen) throw clientEnded();
  const template = await client._execute(false, (primary) => primary);
  const settings = settingsOf(client) ?? (await inferSettings(client, template));
  const witness = router(client, template, { ...NO_LOGIN, ...settings.sentinelClientOptions }, settings.nodeAddressMap);
  const primary = router(client, template, template.options, settings.nodeAddressMap);
  return {
    council: sentinelCouncil(settings.name),
    routes: { seeds: settings.sentinelRootNodes.map(witness), witness, primary },
  };
}

export async function nodeRedisClusterGroup(cluster: NodeRedisCluster): Promise<Group<ClusterView>> {
  if (!cluster.isOpen) throw clientEnded();
  const members = [...cluster.masters, ...cluster.replicas];
  // With `minimizeConnections` it may have no client of a single node yet. Any node will do, so a retry tries another.
  const any = members[Math.floor(Math.random() * members.length)];
  if (!any) throw new Error('The Redis Cluster client is not connected');
  const template = members.find(({ client }) => client)?.client ?? (await cluster.nodeClient(any));
  const routeTo = router(cluster, template, template.options, cluster._options.nodeAddressMap);
  return { council: clusterCouncil, routes: { seeds: members.map(routeTo), witness: routeTo, primary: routeTo } };
}
