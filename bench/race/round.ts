import type { Servers } from '../servers.ts';
import { type Figures, figuresOf, sum } from './figures.ts';
import type { Job } from './job.ts';
import { dismiss, teamFor } from './teams.ts';

const WARM_UP_MS = 300;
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

/** Runs one round of a job, after a warm-up if its processes have not yet run this code. */
export async function runRound(job: Job, servers: Servers, roundMs: number): Promise<Outcome> {
  const { site, setting, workload } = job;
  const { warm } = teamFor(job);
  const use = [site.kind, setting.client, setting.version, setting.via, workload.feature, workload.processes].join();
  try {
    if (!warm.has(use)) {
      warm.add(use);
      const callers = Math.min(workload.callers, workload.burst ? 4 : Number.POSITIVE_INFINITY);
      await play({ ...job, workload: { ...workload, callers } }, servers, Math.min(roundMs, WARM_UP_MS));
    }
    return await play(job, servers, workload.burst ? 0 : roundMs);
  } catch (error) {
    await dismiss(job);
    throw error;
  }
}
