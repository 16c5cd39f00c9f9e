import { RESP_TYPES, RedisClient } from '@redis/client';
import { startProxy } from './proxy.ts';
import { type Redis, startRedis } from './redis.ts';
import { REPLICATION_CONFIG, shutOut, untilFollowing } from './replication.ts';
import { until } from './until.ts';

/** So long that a busy machine makes no node look failed. */
const PATIENT_MS = 60_000;
const QUICK_MS = 600;
const SLOTS = 16_384;
/** Where the sender's id is in a message between nodes. */
const SENDER = [40, 80];

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** Three primaries with a replica each. `shards` has them as pairs, primary first, in slot order. */
export async function startCluster({ password = undefined } = {}) {
  const config = [
    REPLICATION_CONFIG,
    'cluster-enabled yes',
    `cluster-node-timeout ${PATIENT_MS}`,
    'cluster-replica-validity-factor 0',
    'cluster-replica-no-failover yes',
    'cluster-require-full-coverage no',
  ].join('\n');
  const nodes: Redis[] = await Promise.all(Array.from({ length: 6 }, () => startRedis({ config, password })));
  const ids = new Map(await Promise.all(nodes.map(async (node) => [node, await node.send('CLUSTER', 'MYID')])));
  const shards = [0, 1, 2].map((i) => [nodes[i], nodes[i + 3]]);

  const each = (action, among = nodes) => Promise.all(among.filter((node) => node.process.alive).map(action));
  const setPatience = (ms: number, among = nodes) =>
    each((node) => node.send('CONFIG', 'SET', 'cluster-node-timeout', ms), among);
  /** Nodes ping each other at half of their timeout, so news spreads quickly only while that is short. */
  const untilAllSee = async (holds: (line: string, node: Redis) => unknown) => {
    await setPatience(2 * QUICK_MS);
    await each((witness) =>
      until(async () => {
        const lines = (await witness.send('CLUSTER', 'NODES')).split('\n');
        return nodes.every((node) => holds(lines.find((line) => line.startsWith(ids.get(node))) ?? '', node));
      }, 60_000),
    );
    await setPatience(PATIENT_MS);
  };
  const untilPromoted = async (shard: Redis[]) => {
    await until(async () => (await shard[1].info()).role === 'master', 60_000);
    shard.reverse();
  };

  const cluster = {
    nodes,
    shards,
    url: (login = password ? `:${password}@` : '', listed = nodes.slice(0, 3)) =>
      `redis+cluster://${login}${listed.map(({ port }) => `127.0.0.1:${port}`)}`,

    slotOf: (key: string) => nodes[0].send('CLUSTER', 'KEYSLOT', key),

    /** Lets the others notice at once that the shard's primary is out of reach, and waits for its replica's election. */
    async elect(shard: Redis[]) {
      const others = nodes.filter((node) => node !== shard[0]);
      const [, replica] = shard;
      await replica.send('CONFIG', 'SET', 'cluster-replica-no-failover', 'no');
      await setPatience(QUICK_MS, others);
      await untilPromoted(shard);
      await replica.send('CONFIG', 'SET', 'cluster-replica-no-failover', 'yes');
      await setPatience(PATIENT_MS, others);
    },

    /** `CLUSTER FAILOVER`, with FORCE or TAKEOVER if given. */
    async failOver(shard: Redis[], ...how: string[]) {
      await shard[1].send('CLUSTER', 'FAILOVER', ...how);
      await untilPromoted(shard);
    },

    /** Cuts a primary off from the other nodes, but not from clients. It goes on serving. Returns what mends that. */
    async isolate(primary: Redis) {
      const proxies = new Map(await each(async (node) => [node, await startProxy(node.port + 10_000)]));
      const announce = async (portOf) => {
        await each((node) => node.send('CONFIG', 'SET', 'cluster-announce-bus-port', portOf(node)));
        // Redis 6.2 never updates its own line.
        await untilAllSee((line, node) => new RegExp(`myself|@${portOf(node)}.* connected`).test(line));
      };
      await announce((node) => proxies.get(node).port);
      const readmit = await shutOut(primary, 'replica');
      proxies.get(primary).refuse();
      const watches = [...proxies.values()].map((proxy) =>
        proxy.watch(({ data, connection }) => {
          if (data.toString('latin1', ...SENDER) === ids.get(primary)) proxy.cut(connection);
        }),
      );
      return async () => {
        for (const stop of watches) stop();
        proxies.get(primary).heal();
        await readmit();
        await announce((node) => node.port + 10_000);
        await Promise.all([...proxies.values()].map((proxy) => proxy.stop()));
      };
    },

    /** Moves a slot with its keys, as `redis-cli --cluster reshard` does. `midway` runs once both sides know of it. */
    async moveSlot(slot: number, from: Redis, to: Redis, midway?: () => unknown) {
      await to.send('CLUSTER', 'SETSLOT', slot, 'IMPORTING', ids.get(from));
      await from.send('CLUSTER', 'SETSLOT', slot, 'MIGRATING', ids.get(to));
      await midway?.();
      await migrateKeys(slot, from, to, password);
      for (const node of new Set([to, from, ...shards.map(([primary]) => primary)])) {
        await node.send('CLUSTER', 'SETSLOT', slot, 'NODE', ids.get(to));
      }
    },

    /** Waits until all nodes are up and agree on who follows whom. */
    async settle() {
      await untilAllSee((line, node) => {
        const role = shards.some(([primary]) => primary === node) ? 'master' : 'slave';
        return new RegExp(`[ ,]${role}(,nofailover)? .* connected`).test(line);
      });
      await Promise.all(shards.map(([primary, replica]) => untilFollowing(replica, primary)));
      // Without full coverage, a node says "ok" before it has heard of every slot.
      const whole = new RegExp(`cluster_state:ok\\s+cluster_slots_assigned:${SLOTS}`);
      await each((node) => until(async () => whole.test(await node.send('CLUSTER', 'INFO'))));
    },

    async stop() {
      await Promise.all(nodes.map((node) => node.stop()));
    },
  };

  await each(async (node, i) => {
    await node.send('CLUSTER', 'SET-CONFIG-EPOCH', i + 1);
    const [first, end] = [i, i + 1].map((third) => Math.round((third * SLOTS) / 3));
    if (i < 3) await node.send('CLUSTER', 'ADDSLOTS', ...Array.from({ length: end - first }, (_, n) => first + n));
  });
  await each((node, i) => each((other) => node.send('CLUSTER', 'MEET', '127.0.0.1', other.port), nodes.slice(0, i)));
  for (const [primary, replica] of shards) await until(() => replica.send('CLUSTER', 'REPLICATE', ids.get(primary)));
  await cluster.settle();
  return cluster;
}

/** Keys are read as bytes, since helper keys are not text. */
async function migrateKeys(slot: number, from: Redis, to: Redis, password?: string): Promise<void> {
  const client = await new RedisClient({ url: from.url, RESP: 2 }).connect();
  const login = password ? ['AUTH', password] : [];
  try {
    for (;;) {
      const asBytes = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } };
      const keys = await client.sendCommand(['CLUSTER', 'GETKEYSINSLOT', `${slot}`, '100'], asBytes);
      if (keys.length === 0) return;
      await client.sendCommand(['MIGRATE', '127.0.0.1', `${to.port}`, '', '0', '10000', ...login, 'KEYS', ...keys]);
    }
  } finally {
    client.destroy();
  }
}
