import type { Servers } from '../servers.ts';
import { type Figures, figuresOf, sum } from './figures.ts';
import type { Job } from './job.ts';
import { dismiss, teamFor } from './teams.ts';

const WARM_UP_MS = 200;
/** Compiling takes each process about this much of the machine, which a short round would otherwise measure. */
const COMPILING_MS = 700;
const JVM_WARM_UP_MS = 6_000;
/** How long after a round's end its last callers may take, and how long a burst may. */
const DRAIN_MS = 5_000;

export interface Outcome {
  readonly figures: Figures;
  /** Callers were still waiting, so the times are less than the truth. */
  readonly cutOff: boolean;
}

let rounds = 0;

async function play(job: Job, servers: Servers, durationMs: number): Promise<Outcome> {
  const runners = teamFor(job).runners.slice(0, job.workload.processes);
  await Promise.all(runners.map((runner) => runner.prepare(job)));
  const id = `r${rounds++}`;
  const cpuBefore = await servers.cpuMs();
  const round = { id, startAt: Date.now() + 5 + runners.length, durationMs, cutOffMs: durationMs + DRAIN_MS };
  const tallies = await Promise.all(runners.map((runner) => runner.run(round)));
  const figures = figuresOf(tallies, round.startAt, durationMs, (await servers.cpuMs()) - cpuBefore);
  const cutOff = tallies.some((tally) => tally.cutOff);
  if (cutOff) await dismiss(job);
  else if (job.workload.work === 'counter') {
    const counted = Number(await servers.data.send('GETDEL', `data:${id}`));
    const finished = sum(tallies.map((tally) => tally.finished));
    if (counted !== finished) throw new Error(`The counter is ${counted} after ${finished} cycles`);
  }
  return { figures, cutOff };
}

/** Skewed names take a process through the code for both free and contended locks, many times over. */
async function warmUp(job: Job, servers: Servers, roundMs: number): Promise<void> {
  const { site, setting, workload } = job;
  const { warm } = teamFor(job);
  const place = `${site.kind} ${workload.processes}`;
  const use = [
    place,
    setting.client,
    setting.version,
    setting.connections,
    setting.via,
    workload.feature,
    workload.guard,
  ].join();
  if (warm.has(use)) return;
  // A JVM takes seconds to reach its speed. The first warm-up also warms ZooKeeper's.
  const firstMs = job.contender === 'curator' ? JVM_WARM_UP_MS : COMPILING_MS * Math.max(workload.processes, 2);
  const durationMs = warm.has(place) ? Math.min(roundMs, WARM_UP_MS) : firstMs;
  warm.add(place).add(use);
  const { work, rate, ...rest } = workload;
  const skewed = { ...rest, callers: 16, names: 'zipf' } as const;
  await play({ ...job, setting: { ...setting, delayMs: 3 }, workload: skewed }, servers, durationMs);
}

/** Runs one round of a job, after a warm-up if its processes have not yet run this code. */
export async function runRound(job: Job, servers: Servers, roundMs: number): Promise<Outcome> {
  try {
    await warmUp(job, servers, roundMs);
    return await play(job, servers, job.workload.burst ? 0 : roundMs);
  } catch (error) {
    await dismiss(job);
    throw error;
  }
}
