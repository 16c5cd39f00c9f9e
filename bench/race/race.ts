import { type Contender, lockstead, locksteadGuards } from '../contenders/roster.ts';
import { matches, type Options } from '../options.ts';
import type { Comparison, Results } from '../report/results.ts';
import type { Servers } from '../servers.ts';
import { Entry, ranked } from './entry.ts';
import { type Figure, UNITS } from './figures.ts';
import type { Feature, Setting, Workload } from './job.ts';
import { teamFor } from './teams.ts';
import type { Worker } from './worker.ts';

export interface Race {
  readonly workload: Workload;
  readonly peers: readonly Contender[];
  /** The figures to compare, the main one first, each with the ratio to reach if it has one. */
  readonly figures: Partial<Record<Figure, number | null>>;
  /** The retry delays at which peers that poll are tried, longest first. */
  readonly delaysMs: readonly number[];
  readonly rounds: number;
  readonly roundMs: number;
  /** Default: `connect` and `withLock`. */
  readonly ours?: readonly Variant[];
}

/** With a `feature`, ours uses that where the peers, which lack it, run the race's own workload. */
export type Variant = Setting & { readonly feature?: Feature };

const SCREENING_MS = 200;

/** Tries every delay with the peer's first client, and then its other clients at the delays that did best. */
async function screen(peer: Contender, race: Race, servers: Servers, options: Options): Promise<Entry[]> {
  const { workload, delaysMs } = race;
  const figures = Object.keys(race.figures) as Figure[];
  const entries: Entry[] = [];
  const attempt = async (setting: Setting) => {
    const entry = new Entry(peer, setting, workload, servers);
    entries.push(entry);
    await entry.play(Math.min(SCREENING_MS, options.roundMs ?? race.roundMs));
    const shown = figures.map((figure) => `${figure} ${entry.score(figure).value.toFixed(1)}`);
    if (options.verbose) console.error(`  ${peer.name} (${entry.setting}): ${shown.join(', ')}`);
  };
  const [first, ...others] = peer.settings(servers.site.kind).slice(0, options.quick ? 1 : undefined);
  const middle = delaysMs[(delaysMs.length - 1) >> 1];
  const polls = peer.polls && workload.names !== 'fresh';
  for (const delayMs of polls ? (options.quick ? [middle] : delaysMs) : [undefined]) {
    await attempt({ ...first, delayMs });
    // Once a shorter delay has slowed a burst, a still shorter one only takes longer to show the same.
    if (workload.burst && ranked(entries, 'time')[0] !== entries.at(-1)) break;
  }
  const best = figures
    .slice(0, workload.burst ? 1 : 2)
    .map((figure) => ranked(entries, figure)[0]?.job.setting.delayMs);
  for (const delayMs of new Set(best)) for (const setting of others) await attempt({ ...setting, delayMs });
  return entries;
}

/** Each peer's best setting for the main figure, and the two best of all for each figure. */
function finalists(screened: Entry[][], figures: Figure[]): Entry[] {
  const bestOfEach = screened.flatMap((entries) => ranked(entries, figures[0] as Figure).slice(0, 1));
  const bestOfAll = figures.flatMap((figure) => ranked(screened.flat(), figure).slice(0, 2));
  return [...new Set([...bestOfEach, ...bestOfAll])];
}

async function profile(entry: Entry, label: string, roundMs: number): Promise<void> {
  const profiler = (teamFor(entry.job).runners[0] as Worker).in('profile');
  const file = `${label} ${entry.setting}`.trim().replace(/\W+/g, '-').concat('.cpuprofile');
  await profiler.start();
  for (let round = 0; round < 3; round++) await entry.play(roundMs);
  console.error([file, ...(await profiler.stop(file))].join('\n'));
}

function compare(race: Race, store: string, ours: Entry, rivals: Entry[]): Comparison[] {
  return (Object.entries(race.figures) as [Figure, number | null][]).map(([figure, target]) => ({
    store,
    workload: ours.job.workload.name,
    figure,
    unit: UNITS[figure],
    target: target ?? undefined,
    ours: ours.score(figure),
    peers: ranked(rivals, figure)
      .filter((entry, index, all) => all.findIndex(({ contender }) => contender === entry.contender) === index)
      .map((entry) => entry.score(figure)),
  }));
}

/** Screens the peers' settings, and then plays ours and the finalists in turn, round after round. */
export async function runRace(race: Race, servers: Servers, options: Options, results: Results): Promise<void> {
  const { workload } = race;
  const we = workload.guard ? locksteadGuards : lockstead;
  const variants: readonly Variant[] = race.ours ?? [{}];
  const ours = variants
    .map(({ feature, ...setting }) => {
      return new Entry(we, setting, feature ? { ...workload, feature, name: feature } : workload, servers);
    })
    .filter(({ job }) => matches(options.workload, job.workload.name));
  if (ours.length === 0) return;
  const label = `${servers.name}: ${workload.name}`;
  console.error(label);
  const roundMs = options.roundMs ?? (options.quick ? Math.min(race.roundMs, 400) : race.roundMs);
  const rounds = options.rounds ?? (options.quick ? Math.min(race.rounds, 3) : race.rounds);

  const peers = race.peers.filter(({ name }) => !options.ours && matches(options.contender, name, true));
  const screened: Entry[][] = [];
  for (const peer of options.quick && !options.contender ? peers.slice(0, 1) : peers) {
    screened.push(await screen(peer, race, servers, options));
  }
  const rivals = finalists(screened, Object.keys(race.figures) as Figure[]);

  await servers.pastGrace;
  // We get as many rounds to warm up in as a peer has had in screening. Of our variants, the first does that for all.
  const warmUps = Math.max(1, ...screened.map((entries) => entries.length));
  for (let round = 0; round < warmUps; round++) await ours[0]?.play(Math.min(SCREENING_MS, roundMs));
  const field = [...ours, ...rivals];
  for (const entry of field) entry.forget();
  for (let round = 0; round < rounds; round++) {
    for (const entry of round % 2 ? field.toReversed() : field) await entry.play(roundMs);
  }

  for (const entry of ours) if (!entry.failure) results.comparisons.push(...compare(race, servers.name, entry, rivals));
  for (const { contender, setting, failure } of [...ours, ...screened.flat()]) {
    if (failure) results.failures.push({ where: label, name: contender.name, setting, failure });
  }
  if (options.profile) for (const entry of ours) await profile(entry, label, roundMs);
}
