import { setTimeout as sleep } from 'node:timers/promises';
import { parseAddress } from '../../../src/address.ts';
import { openStore } from '../../../src/stores/redis/open.ts';
import { type Fixture, outagesOf, pick, routeTo } from '../fixture.ts';
import { startProxy } from '../proxy.ts';
import { type Redis, startRedis } from '../redis.ts';
import { until } from '../until.ts';

const urlOf = ([port]: number[]) => `redis://127.0.0.1:${port}`;

export const redis: Fixture = {
  name: 'redis',
  async start({ graceMs }) {
    const server = await startRedis();
    const options = { recoveryGraceMs: graceMs };
    const outages = outagesOf(server);
    const limitMemory = async (policy: string, bytes: number) => {
      await server.send('CONFIG', 'SET', 'maxmemory-policy', policy);
      await server.send('CONFIG', 'SET', 'maxmemory', bytes);
      return () => server.send('CONFIG', 'SET', 'maxmemory', 0);
    };
    return {
      url: server.url,
      options,
      store: () => openStore(parseAddress(server.url), options),
      route: () => routeTo([server.port], urlOf),
      outages,
      faults: {
        ...outages,
        async restart() {
          await server.restart();
          return () => {};
        },
        async 'restart from a snapshot'(random) {
          await server.send('SAVE');
          await sleep(random() * 300);
          await server.restart({ snapshot: true });
          return () => {};
        },
        async eviction(random) {
          const policy = pick(['allkeys-random', 'allkeys-lru', 'volatile-ttl', 'volatile-random'], random);
          // Just under what is in use takes some keys, and 1 takes all that the policy may.
          const bytes = random() < 0.5 ? 1 : Number((await server.info()).used_memory) - 4_000;
          const lift = await limitMemory(policy, bytes);
          return random() < 0.5 ? lift : lift().then(() => () => {});
        },
        'out of memory': () => limitMemory('noeviction', 1),
        async 'scripts flushed'() {
          await server.send('SCRIPT', 'FLUSH');
          return () => {};
        },
      },
      stop: () => server.stop(),
    };
  },
};

/** A primary behind one address, and a replica that lags when it is promoted in its place. */
export const redisPromotion: Fixture = {
  name: 'redis-promotion',
  async start({ graceMs }) {
    let primary = await startRedis();
    const front = await startProxy(primary.port);
    const replication = await startProxy(primary.port);
    const proxies = [front, replication];
    const startReplica = async (): Promise<Redis> => {
      const server = await startRedis({ args: ['--replicaof', '127.0.0.1', `${replication.port}`] });
      await until(async () => (await server.info()).master_link_status === 'up');
      return server;
    };
    let replica = await startReplica();
    const options = { recoveryGraceMs: graceMs };
    const url = urlOf([front.port]);
    return {
      url,
      options,
      store: () => openStore(parseAddress(url), options),
      async route() {
        const route = await routeTo([primary.port], urlOf);
        proxies.push(...route.proxies);
        return route;
      },
      faults: {
        async promotion(random) {
          // A young server would pause for that reason alone.
          await until(async () => Number((await replica.info()).uptime_in_seconds) * 1000 > graceMs + 1000);
          replication.drop();
          await sleep(random() * 300);
          await primary.kill();
          primary = replica;
          await primary.send('REPLICAOF', 'NO', 'ONE');
          for (const proxy of proxies) proxy.target = primary.port;
          replication.heal();
          return async () => {
            replica = await startReplica();
          };
        },
        async 'replica stopped'() {
          await replica.kill();
          return async () => {
            replica = await startReplica();
          };
        },
      },
      async stop() {
        await Promise.all([primary.stop(), replica.stop(), front.stop(), replication.stop()]);
      },
    };
  },
};
