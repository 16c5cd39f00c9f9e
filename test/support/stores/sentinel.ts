import { parseAddress } from '../../../src/address.ts';
import { openStore } from '../../../src/stores/redis/open.ts';
import { type Fault, type Fixture, pick } from '../fixture.ts';
import { shutOut } from '../replication.ts';
import { type SentinelGroup, startSentinelGroup } from '../sentinel.ts';

function faultsOf(group: SentinelGroup): Record<string, Fault> {
  const { sentinels, servers } = group;
  const thenSettle = (mend) => async () => {
    await mend();
    await group.settle();
  };
  return {
    async 'primary restarts empty'() {
      await group.primary.kill();
      return thenSettle(() => group.primary.restart());
    },
    async 'primary dies ahead of its replicas'(random) {
      const old = group.primary;
      await shutOut(old, 'replica');
      await old.kill();
      await group.elect(pick(sentinels, random));
      return thenSettle(() => old.restart());
    },
    async 'primary freezes'(random) {
      const old = group.primary;
      old.freeze();
      await group.elect(pick(sentinels, random));
      return thenSettle(() => old.thaw());
    },
    async 'primary is cut off from all but clients'(random) {
      const readmit = await shutOut(group.primary, 'replica', 'sentinel');
      await group.elect(pick(sentinels, random));
      return thenSettle(readmit);
    },
    async 'manual failover'(random) {
      await group.failOver(pick(sentinels, random));
      return () => group.settle();
    },
    async 'replica dies'(random) {
      const replica = pick(
        servers.filter((server) => server !== group.primary),
        random,
      );
      await replica.kill();
      return thenSettle(() => replica.restart());
    },
    async 'Sentinel freezes'(random) {
      const sentinel = pick(sentinels, random);
      sentinel.freeze();
      // One that is merely thawed distrusts its clock, and does nothing for 30 s.
      return thenSettle(() => sentinel.restart());
    },
  };
}

export const sentinel: Fixture = {
  name: 'sentinel',
  async start({ graceMs }) {
    const group = await startSentinelGroup();
    const options = { recoveryGraceMs: graceMs };
    const faults = faultsOf(group);
    const frozen = async () => {
      group.primary.freeze();
      return () => group.primary.thaw();
    };
    return {
      ports: [...group.servers, ...group.sentinels].map(({ port }) => port),
      url: group.url(),
      options,
      store: () => openStore(parseAddress(group.url()), options),
      outages: { stopped: faults['primary restarts empty'], frozen },
      faults,
      stop: () => group.stop(),
    };
  },
};
