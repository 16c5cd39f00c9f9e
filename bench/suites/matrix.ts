import * as roster from '../contenders/roster.ts';
import { matches } from '../options.ts';
import type { Feature, Guard, StoreKind, Via, Workload } from '../race/job.ts';
import { type Race, runRace, type Variant } from '../race/race.ts';
import { restTeams } from '../race/teams.ts';
import { proxied } from '../servers.ts';
import { compareCommand } from './matrix-command.ts';
import { compareListing } from './matrix-listing.ts';
import { reporting, type Suite } from './suite.ts';

const { advisoryLocks, asyncMutex, curator, getLock, recipe, redisSemaphore, redlock, redlockUniversal } = roster;

/** The peer that leads on each store in the other suites. */
const LEADER: Record<StoreKind, roster.Contender> = {
  memory: asyncMutex,
  file: roster.verrouDatabase,
  redis: recipe,
  sentinel: recipe,
  cluster: recipe,
  redlock: redlockUniversal,
  postgres: advisoryLocks,
  mysql: getLock,
  zookeeper: curator,
};

const CALLS: Via[] = ['withLock', 'acquire', 'tryAcquire'];

/** Every interface that can ask for the feature. */
const INTERFACES: Record<Feature, Via[]> = {
  exclusive: [...CALLS, 'Web Locks'],
  shared: [...CALLS, 'Web Locks'],
  permits: CALLS,
  several: CALLS,
  reentrant: ['withLock'],
  once: [],
};

const CLIENTS = ['node-redis 5', 'node-redis 6', 'ioredis 5', 'ioredis 6', 'iovalkey'];

function isRedis(store: StoreKind): boolean {
  return ['redis', 'sentinel', 'cluster', 'redlock'].includes(store);
}

/** Every interface on the store's URL. A borrowed client gets `withLock`: on one server, with every feature. */
function variants(store: StoreKind, ...features: Feature[]): Variant[] {
  return features.flatMap((feature): Variant[] => {
    const own = feature === 'once' ? [{ feature }] : INTERFACES[feature].map((via) => ({ feature, via }));
    const everyFeature = store === 'redis';
    const clients = everyFeature
      ? CLIENTS
      : isRedis(store) && feature === 'exclusive'
        ? ['node-redis 6', 'ioredis 6']
        : [];
    return [...own, ...clients.map((client) => ({ ...own[0], client }))];
  });
}

function zipfOn(store: StoreKind): Workload {
  const processes = store === 'memory' ? 1 : 2;
  return { name: 'exclusive', processes, callers: 64 / processes, names: 'zipf' };
}

function raceOn(store: StoreKind, workload: Workload, more: Partial<Race> = {}): Race {
  return {
    workload,
    peers: [LEADER[store]],
    figures: { throughput: null },
    delaysMs: [5, 1],
    rounds: 3,
    roundMs: 250,
    ...more,
  };
}

function featureRaces(store: StoreKind): Race[] {
  const zipf = zipfOn(store);
  const leader = [LEADER[store]];
  // On a Cluster, redlock cannot take names of different slots. Our Curator contender takes one name at a time.
  const severalPeers =
    store === 'zookeeper' ? [] : isRedis(store) && store !== 'cluster' ? [...leader, redlock] : leader;
  return [
    raceOn(store, zipf, { ours: variants(store, 'exclusive', 'shared', 'reentrant', 'once') }),
    raceOn(
      store,
      { ...zipf, name: 'permits', feature: 'permits' },
      { ours: variants(store, 'permits'), peers: isRedis(store) ? [redisSemaphore] : leader },
    ),
    raceOn(
      store,
      { ...zipf, name: 'several', feature: 'several' },
      { ours: variants(store, 'several'), peers: severalPeers },
    ),
  ];
}

/** Each changes one thing in the exclusive `withLock` cell. */
function inputRaces(store: StoreKind): Race[] {
  const zipf = zipfOn(store);
  const rate = isRedis(store) || store === 'memory' ? 2_000 : 200;
  const inNode = store === 'zookeeper' ? { peers: [] } : {};
  const crowds = store === 'memory' || store === 'sentinel' ? [] : [8, 16];
  return [
    // With nobody to wait for, this shows how much of a gap is the cost of serving waiters in order.
    raceOn(store, { ...zipf, name: 'no contention', names: 'fresh' }),
    raceOn(store, { ...zipf, name: 'long names', names: 'long' }, inNode),
    raceOn(store, { ...zipf, name: 'signals', signals: true }),
    raceOn(
      store,
      { ...zipf, name: 'fixed rate', rate },
      { ...inNode, figures: { 'median wait': null, 'p99 wait': null }, roundMs: 300 },
    ),
    ...crowds.map((processes) =>
      raceOn(store, { ...zipf, name: `${processes} processes`, processes, callers: 64 / processes }, inNode),
    ),
  ];
}

function guardRaces(store: StoreKind): Race[] {
  const onSql: Guard[] = ['withRowLocks', 'updateVersioned', 'addWithin', 'fence'];
  const guards: Guard[] = store === 'redis' ? ['fence'] : store === 'postgres' || store === 'mysql' ? onSql : [];
  return guards.map((guard) =>
    raceOn(store, { name: guard, guard, processes: 1, callers: 16, names: 'zipf' }, { peers: [roster.bareGuards] }),
  );
}

export const matrix: Suite = {
  stores: Object.keys(LEADER) as StoreKind[],
  async run(servers, options, results) {
    const store = servers.site.kind;
    for (const race of [...featureRaces(store), ...guardRaces(store), ...inputRaces(store)])
      await runRace(race, servers, options, results);
    await restTeams();
    // The clients of Sentinel and Cluster learn the servers' own addresses, and would go round a proxy.
    if (!['memory', 'file', 'sentinel', 'cluster'].includes(store)) {
      const distant = await proxied(servers);
      for (const proxy of distant.proxies) proxy.delay(1, 'up');
      await runRace(raceOn(store, { ...zipfOn(store), name: '1 ms away' }), distant, options, results);
      await restTeams();
      await Promise.all(distant.proxies.map((proxy) => proxy.stop()));
    }
    await servers.pastGrace;
    for (const [part, compare] of Object.entries({ list: compareListing, command: compareCommand })) {
      if (!matches(options.workload, part)) continue;
      await reporting(`${store}: ${part}`, results, async () => {
        results.comparisons.push(...(await compare(servers, options.rounds ?? 3)));
      });
    }
  },
};
