import { parseAddress } from '../../../src/address.ts';
import { connect } from '../../../src/index.ts';
import { openStore } from '../../../src/stores/zookeeper/open.ts';
import { type Deployment, type Fault, type Fixture, pick, routeTo } from '../fixture.ts';
import { until } from '../until.ts';
import { startEnsemble, startZooKeeper, type ZooKeeper } from '../zookeeper.ts';

export const urlOf = (ports: number[], root = '/locks') =>
  `zookeeper://${ports.map((port) => `127.0.0.1:${port}`).join()}${root}`;

function deploymentOn(servers: ZooKeeper[]): Deployment {
  const ports = servers.map(({ port }) => port);
  const url = urlOf(ports);
  return {
    url,
    options: {},
    store: () => openStore(parseAddress(url), {}),
    lacks: ['hand-over', 'long-expiry'],
    route: () => routeTo(ports, urlOf),
    async stop() {
      await Promise.all(servers.map((server) => server.kill()));
    },
  };
}

/** A new JVM takes so long over its first requests of each kind that a short lease could run out. */
async function warmUp({ url }: Deployment): Promise<void> {
  const work = async () => {
    await using locks = await connect(url, { ttlMs: 60_000 });
    await Promise.all(
      Array.from({ length: 100 }, (_, index) => locks.withLock(`warm-up:${index % 20}`, { id: 'a' }, () => {})),
    );
  };
  await Promise.all([work(), work()]);
}

type Choice = (random: () => number) => ZooKeeper | Promise<ZooKeeper>;

const killing =
  (choose: Choice): Fault =>
  async (random) => {
    const server = await choose(random);
    await server.kill();
    return () => server.restart();
  };

const freezing =
  (choose: Choice): Fault =>
  async (random) => {
    const server = await choose(random);
    server.freeze();
    return async () => {
      server.thaw();
      await until(server.mode);
    };
  };

export const zookeeper: Fixture = {
  name: 'zookeeper',
  async start() {
    const server = await startZooKeeper();
    const outages = { stopped: killing(() => server), frozen: freezing(() => server) };
    const deployment = deploymentOn([server]);
    await warmUp(deployment);
    return { ...deployment, outages, faults: outages };
  },
};

export const zookeeper3: Fixture = {
  name: 'zookeeper3',
  async start() {
    const { servers, leader, stop } = await startEnsemble();
    const any: Choice = (random) => pick(servers, random);
    const faults = {
      'leader killed': killing(leader),
      'leader frozen': freezing(leader),
      'server killed': killing(any),
      'server frozen': freezing(any),
      async 'server cut off from its leader'(random) {
        const { proxies } = pick(servers, random);
        for (const proxy of proxies) proxy.drop();
        return async () => {
          for (const proxy of proxies) proxy.heal();
          for (const server of servers) await until(server.mode);
        };
      },
    };
    return { ...deploymentOn(servers), faults, stop };
  },
};
