import { parseAddress } from '../../../src/address.ts';
import { openStore } from '../../../src/stores/redis/open.ts';
import { type Cluster, startCluster } from '../cluster.ts';
import { type Fault, type Fixture, pick } from '../fixture.ts';
import { shutOut } from '../replication.ts';

function faultsOf(group: Cluster): Record<string, Fault> {
  /** `harm` gets a shard and returns its mend. */
  const onShard = (harm) => async (random) => {
    const mend = await harm(pick(group.shards, random), random);
    return async () => {
      await mend?.();
      await group.settle();
    };
  };
  const restartOf = (index: number) =>
    onShard(async (shard) => {
      await shard[index].kill();
      return () => shard[index].restart();
    });
  return {
    'primary restarts empty': restartOf(0),
    'replica dies': restartOf(1),
    'primary dies ahead of its replica': onShard(async (shard) => {
      const [old] = shard;
      await shutOut(old, 'replica');
      await old.kill();
      await group.elect(shard);
      return () => old.restart();
    }),
    'primary freezes': onShard(async (shard) => {
      const [old] = shard;
      old.freeze();
      await group.elect(shard);
      return () => old.thaw();
    }),
    'primary is cut off from all but clients': onShard(async (shard) => {
      const mend = await group.isolate(shard[0]);
      await group.elect(shard);
      return mend;
    }),
    'manual failover': onShard((shard, random) =>
      group.failOver(shard, ...pick([[], ['FORCE'], ['TAKEOVER']], random)),
    ),
    'slots move': onShard(async (shard, random) => {
      const [from] = shard;
      const [to] = pick(
        group.shards.filter((other) => other !== shard),
        random,
      );
      // The slots of locks in use: helper keys have byte 255 in them.
      const keys = (await from.send('KEYS', '*')).filter((key) => !key.includes('\ufffd')).slice(0, 3);
      for (const slot of new Set(await Promise.all(keys.map(group.slotOf)))) await group.moveSlot(slot, from, to);
    }),
  };
}

export const cluster: Fixture = {
  name: 'cluster',
  async start({ graceMs }) {
    const group = await startCluster();
    const options = { recoveryGraceMs: graceMs };
    const all = (action) => Promise.all(group.nodes.map(action));
    return {
      ports: group.nodes.map(({ port }) => port),
      url: group.url(),
      options,
      store: () => openStore(parseAddress(group.url()), options),
      outages: {
        async stopped() {
          await all((node) => node.kill());
          return () => all((node) => node.restart()).then(group.settle);
        },
        async frozen() {
          await all((node) => node.freeze());
          return () => all((node) => node.thaw());
        },
      },
      faults: faultsOf(group),
      stop: () => group.stop(),
    };
  },
};
