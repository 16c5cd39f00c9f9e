import { CuratorRunner } from './curator-runner.ts';
import type { Job } from './job.ts';
import { type Runner, Worker } from './worker.ts';

/** Each contender has processes of its own, so that none runs code that the compiler has shaped for another. */
export interface Team {
  readonly runners: Runner[];
  /** The uses that these processes have been warmed up for. */
  readonly warm: Set<string>;
}

const teams = new Map<string, Team>();

/** Reentrancy has its own team, as the first use of AsyncLocalStorage slows every `await` of a process. */
function keyOf({ contender, workload }: Job): string {
  return contender === 'lockstead' && workload.feature === 'reentrant' ? 'reentrant' : contender;
}

export function teamFor(job: Job): Team {
  const team = teams.get(keyOf(job)) ?? { runners: [], warm: new Set() };
  teams.set(keyOf(job), team);
  while (team.runners.length < job.workload.processes) {
    team.runners.push(job.contender === 'curator' ? new CuratorRunner() : new Worker());
  }
  return team;
}

/** Ends a team whose callers may still be running. The next job gets a new one. */
export async function dismiss(job: Job): Promise<void> {
  await Promise.all(teams.get(keyOf(job))?.runners.map((runner) => runner.kill()) ?? []);
  teams.delete(keyOf(job));
}

function everyone(): Runner[] {
  return [...teams.values()].flatMap(({ runners }) => runners);
}

export async function restTeams(): Promise<void> {
  await Promise.all(everyone().map((runner) => runner.rest()));
}

export async function dismissTeams(): Promise<void> {
  await Promise.all(everyone().map((runner) => runner.kill()));
  teams.clear();
}
