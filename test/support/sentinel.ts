import { randomBytes } from 'node:crypto';
import { freePort } from './ports.ts';
import { type Redis, startRedis } from './redis.ts';
import { follow, REPLICATION_CONFIG } from './replication.ts';
import { until } from './until.ts';

/** So long that a busy machine starts no failover by itself. */
const PATIENT_MS = 60_000;

export type SentinelGroup = Awaited<ReturnType<typeof startSentinelGroup>>;

/** A primary and two replicas, whose password is "secret", as `mymaster` under three Sentinels. */
export async function startSentinelGroup({ sentinelPassword = undefined } = {}) {
  const three = (make) => Promise.all([0, 1, 2].map(make));
  const servers: Redis[] = await three(() => startRedis({ password: 'secret', config: REPLICATION_CONFIG }));
  const [first, ...replicas] = servers;
  await Promise.all(replicas.map((replica) => follow(replica, first)));

  // They are told of each other, which saves the seconds that they would take to find out.
  const known = await three(async () => ({ port: await freePort(), id: randomBytes(20).toString('hex') }));
  const sentinels: Redis[] = await three((i) => {
    const settings = [
      `myid ${known[i].id}`,
      `monitor mymaster 127.0.0.1 ${first.port} 2`,
      'auth-user mymaster sentinel',
      'auth-pass mymaster sentinel',
      `down-after-milliseconds mymaster ${PATIENT_MS}`,
      'failover-timeout mymaster 3000',
      'parallel-syncs mymaster 2',
      ...replicas.map(({ port }) => `known-replica mymaster 127.0.0.1 ${port}`),
      ...known.toSpliced(i, 1).map(({ port, id }) => `known-sentinel mymaster 127.0.0.1 ${port} ${id}`),
    ];
    const config = ['user stranded on >stranded &* +@all', ...settings.map((line) => `sentinel ${line}`)].join('\n');
    return startRedis({ args: ['--sentinel'], port: known[i].port, password: sentinelPassword, config });
  });

  const namedBy = async (sentinel: Redis) => {
    const [, port] = await sentinel.send('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', 'mymaster');
    return servers.find((server) => server.port === Number(port));
  };
  const setPatience = (sentinel: Redis, ms: number, quorum: number) =>
    sentinel.send('SENTINEL', 'SET', 'mymaster', 'down-after-milliseconds', ms, 'quorum', quorum);
  const untilReplaced = async (leader: Redis) => {
    const old = group.primary;
    group.primary = await until(async () => {
      const named = await namedBy(leader);
      return named !== old && named;
    }, 60_000);
  };

  const group = {
    servers,
    sentinels,
    primary: first,
    /** `login` is the data servers' user and password. */
    url: (login = ':secret', listed = sentinels) =>
      `redis+sentinel://${login}@${listed.map(({ port }) => `127.0.0.1:${port}`)}/mymaster`,

    /**
     * Lets one Sentinel notice at once that the primary is out of reach, and resolves once the others have elected it
     * and it has promoted a replica. With one candidate, no vote is split.
     */
    async elect(leader = sentinels[0]) {
      await setPatience(leader, 500, 1);
      await untilReplaced(leader);
      await setPatience(leader, PATIENT_MS, 2);
    },

    /** `SENTINEL FAILOVER`, which asks no other Sentinel and leaves the old primary running. */
    async failOver(leader = sentinels[0]) {
      const old = group.primary;
      // It refuses until it has heard from a replica, and gives up if that replica has since gone quiet.
      await until(async () => {
        const flags = String(await leader.send('SENTINEL', 'MASTER', 'mymaster'));
        if ((await namedBy(leader)) !== old) return true;
        if (!flags.includes('failover_in_progress')) await leader.send('SENTINEL', 'FAILOVER', 'mymaster');
      }, 60_000);
      await untilReplaced(leader);
    },

    /** Makes the others follow the primary, which Sentinels would take many seconds to do, and waits until all agree. */
    async settle(except: Redis[] = []) {
      for (const sentinel of sentinels) await until(async () => (await namedBy(sentinel)) === group.primary);
      await group.primary.send('REPLICAOF', 'NO', 'ONE');
      await Promise.all(
        servers.map((server) => server !== group.primary && !except.includes(server) && follow(server, group.primary)),
      );
      for (const sentinel of sentinels) {
        await until(async () => !/failover_in_progress/.test(await sentinel.send('SENTINEL', 'MASTER', 'mymaster')));
      }
    },

    async stop() {
      await Promise.all([...sentinels, ...servers].map((each) => each.stop()));
    },
  };
  return group;
}
