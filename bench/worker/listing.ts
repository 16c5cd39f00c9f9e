import { connect, type Locks } from '../../dist/index.mjs';
import { ioredisClients } from '../contenders/redis-clients.ts';
import { queryOn } from '../contenders/sql-clients.ts';
import type { Site } from '../race/job.ts';
import { closeKept } from './kept.ts';

const PREFIX = 'listed:';

/** Each key's value and expiry, which is what the plain recipe has to show. */
async function scan(site: Site): Promise<void> {
  const clients = await ioredisClients({ site, setting: { client: 'ioredis' } });
  const cluster = clients[0] as unknown as import('ioredis').Cluster;
  for (const node of site.kind === 'cluster' ? cluster.nodes('master') : clients) {
    for await (const keys of node.scanStream({ match: `lock:${PREFIX}*`, count: 1_000 })) {
      await node
        .pipeline(
          (keys as string[]).flatMap((key) => [
            ['get', key],
            ['pttl', key],
          ]),
        )
        .exec();
    }
  }
}

/** The barest way to read the same locks. Where the store has none, it is ours with the names already known. */
async function baselineOf(site: Site, locks: Locks, names: string[]): Promise<[string, () => Promise<unknown>]> {
  if (site.kind === 'memory' || site.kind === 'zookeeper') {
    return ['inspect of each name', () => Promise.all(names.map((name) => locks.inspect(name)))];
  }
  const query = await queryOn(site.url);
  if (query) return ['SELECT of the whole table', () => query('SELECT * FROM lockstead_locks')];
  return ['SCAN, GET and PTTL', () => scan(site)];
}

/** Holds `count` locks, and gives the times that `list` and the baseline take to read them, in turns. */
export async function race(site: Site, count: number, rounds: number) {
  const locks = await connect(site.url, site.options);
  const names = Array.from({ length: count }, (_, index) => PREFIX + index);
  const held = await Promise.all(names.map((name) => locks.acquire(name)));
  const [name, baseline] = await baselineOf(site, locks, names);
  const times = { ours: [] as number[], baseline: [] as number[] };
  // The first ten rounds warm up.
  for (let round = -10; round < rounds; round++) {
    const start = performance.now();
    let listed = 0;
    for await (const _ of locks.list(PREFIX)) listed++;
    const between = performance.now();
    await baseline();
    if (listed < count) throw new Error(`${listed} of ${count} locks were listed`);
    if (round < 0) continue;
    times.ours.push(between - start);
    times.baseline.push(performance.now() - between);
  }
  await Promise.all(held.map((lock) => lock.release()));
  await locks.close();
  await closeKept();
  return { name, ...times };
}
