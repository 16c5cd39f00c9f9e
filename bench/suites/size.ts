import { matches } from '../options.ts';
import { median } from '../race/figures.ts';
import { TTL_MS } from '../race/job.ts';
import { Worker } from '../race/worker.ts';
import type { Reading } from '../report/results.ts';
import type { Servers } from '../servers.ts';
import { reporting, type Suite } from './suite.ts';

/** For ten times the count. Work that grew with its square would give 100; the rest is room for noise. */
const GROWTH_LIMIT = 15;
const HEAP_LIMIT = 1_024;

type Sizes = typeof import('../worker/sizes.ts');
type Part = (sizes: Sizes, count: number, servers: Servers, quick: boolean) => Promise<Reading[]>;

/** The median of each figure over several runs. */
async function medians<T extends Record<string, number>>(runs: number, run: () => Promise<T>): Promise<T> {
  const all: T[] = [];
  while (all.length < runs) all.push(await run());
  const keys = Object.keys(all[0] as T);
  return Object.fromEntries(keys.map((key) => [key, median(all.map((each) => each[key] as number))])) as T;
}

/** Measures at a tenth of the count, after a run to warm up, and then at the count. */
async function tenfold<T extends Record<string, number>>(count: number, run: (count: number) => Promise<T>, runs = 3) {
  await run(count / 10);
  const before = await medians(3, () => run(count / 10));
  const after = await medians(runs, () => run(count));
  const many = count.toLocaleString('en');
  return {
    time: (key: keyof T, what: string): Reading => {
      const label = what.replace('#', many);
      return {
        label,
        unit: 'ms',
        before: before[key] as number,
        value: after[key] as number,
        growthLimit: GROWTH_LIMIT,
      };
    },
    heap: (key: keyof T, what: string): Reading => ({
      label: `heap for each of ${many} ${what}`,
      unit: 'B',
      before: (before[key] as number) / (count / 10),
      value: (after[key] as number) / count,
      limit: HEAP_LIMIT,
    }),
  };
}

const PARTS: Record<string, Part> = {
  /** First, while SLOWLOG is empty. It counts time without a core too, and the other parts keep every core busy. */
  async scripts(sizes, _, servers) {
    if (servers.redises.length === 0) return [];
    await sizes.paced(servers.name === 'cluster' ? 3 * 64 : 64, 50);
    return [await longestScript(servers, 'one batch at a time')];
  },
  async 'many names'(sizes, count, { name }, quick) {
    // Held for longer than a lease, they survive only if they are renewed in time.
    const holdMs = quick || name === 'memory' ? 0 : TTL_MS + 500;
    const { time, heap } = await tenfold(count, (each) => sizes.manyNames(each, each === count ? holdMs : 0), 1);
    return [
      time('take', 'take # locks'),
      time('list', 'list # locks'),
      time('wait', 'queue waiters on # names'),
      time('serve', 'release # locks and serve their waiters'),
      heap('heldHeap', 'held locks'),
      heap('waiterHeap', 'waiters on different names'),
      { label: 'leases lost', value: await sizes.leasesLost(), unit: '', limit: 0 },
    ];
  },
  async 'one name'(sizes, count) {
    const { time, heap } = await tenfold(count, (each) => sizes.oneName(each, 'exclusive', 'serve'));
    return [time('finish', 'serve # waiters on one name'), heap('heap', 'waiters on one name')];
  },
  async readers(sizes, count) {
    const { time } = await tenfold(count / 10, (each) => sizes.oneName(each, 'shared', 'serve'));
    return [time('finish', 'grant # waiting readers')];
  },
  async cancel(sizes, count) {
    const writers = await tenfold(count / 10, (each) => sizes.oneName(each, 'exclusive', 'cancel'));
    const readers = await tenfold(count / 10, (each) => sizes.oneName(each, 'shared', 'cancel'));
    return [writers.time('finish', 'cancel # waiters'), readers.time('finish', 'cancel # waiting readers')];
  },
  async 'new names'(sizes, count, { name, redises, size }) {
    if (name !== 'redis' && name !== 'memory') return [];
    async function after(names: number) {
      const heap = await sizes.passThrough(names);
      return { heap, keys: await size(), memory: Number((await redises[0]?.info())?.used_memory) };
    }
    const [early, late] = [await after(count), await after(9 * count)];
    function grown(what: string, key: keyof typeof early, unit: string, scale: number): Reading {
      const label = `${what} after ${(10 * count).toLocaleString('en')} distinct names`;
      return { label, unit, before: Number(early[key]) / scale, value: Number(late[key]) / scale, growthLimit: 1.1 };
    }
    const inRedis = name === 'redis' ? [grown('keys', 'keys', '', 1), grown('Redis memory', 'memory', 'MB', 1e6)] : [];
    return [grown('heap', 'heap', 'MB', 1e6), ...inRedis];
  },
};

async function longestScript({ redises }: Servers, when: string): Promise<Reading> {
  const logs = await Promise.all(redises.map((redis) => redis.send('SLOWLOG', 'GET', -1)));
  const micros = (logs.flat() as [number, number, number][]).reduce((most, entry) => Math.max(most, entry[2]), 0);
  return { label: `longest script, ${when}`, value: micros / 1000, unit: 'ms', limit: 10 };
}

export const size: Suite = {
  stores: ['memory', 'file', 'postgres', 'mysql', 'zookeeper', 'redis', 'cluster', 'redlock'],
  fullGrace: true,
  async run(servers, { quick = false, workload }, results) {
    const { name, redises } = servers;
    const count = quick ? 10_000 : 100_000;
    await servers.pastGrace;
    for (const redis of redises) {
      await redis.send('CONFIG', 'SET', 'slowlog-log-slower-than', 500);
      await redis.send('CONFIG', 'SET', 'slowlog-max-len', 100_000);
    }
    const readings: Reading[] = [];
    for (const [part, measure] of Object.entries(PARTS)) {
      if (!matches(workload, part)) continue;
      // Each part has a new process, so that the callers of one that failed do not slow the next.
      const worker = new Worker();
      const sizes = worker.in('sizes');
      await reporting(`${name}: ${part}`, results, async () => {
        await sizes.open(servers.site);
        readings.push(...(await measure(sizes, count, servers, quick)));
        await sizes.close();
      });
      await worker.kill();
    }
    if (redises.length > 0) readings.push(await longestScript(servers, 'in all the above'));
    results.readings.push(...readings.map((reading) => ({ ...reading, label: `${name}: ${reading.label}` })));
  },
};
