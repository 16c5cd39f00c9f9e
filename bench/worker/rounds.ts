import { setTimeout as sleep } from 'node:timers/promises';
import type { Job, Locker, Round, Tally } from '../race/job.ts';
import { nameSource } from './names.ts';
import { openWork, type Work } from './work.ts';

export { closeKept } from './kept.ts';

let prepared: { job: Job; locker: Locker; work: Work | undefined };

/** Connects, so that a round measures locking alone. */
export async function prepare(job: Job): Promise<void> {
  const { open } = await import(`../contenders/${job.contender}.ts`);
  prepared = { job, locker: await open(job), work: await openWork(job) };
}

/** Takes sorted names one inside the other, as users of a peer without `takeAll` must. */
function nested(locker: Locker, names: string[], work: () => unknown): unknown {
  const name = names.pop();
  return name === undefined ? work() : locker.take(name, () => nested(locker, names, work));
}

function cycleOf({ workload }: Job, locker: Locker, id: string): (work: () => unknown) => unknown {
  const next = nameSource(workload.names, id);
  if (workload.feature !== 'several') return (work) => locker.take(next(), work);
  return (work) => {
    const names = [...new Set([next(), next(), next()])];
    return locker.takeAll ? locker.takeAll(names, work) : nested(locker, names.sort(), work);
  };
}

export async function run({ id, startAt, durationMs, cutOffMs }: Round): Promise<Tally> {
  const { job, locker, work } = prepared;
  const { callers, rate } = job.workload;
  const cycle = cycleOf(job, locker, id);
  const key = `data:${id}`;
  const start = performance.now() + startAt - Date.now();
  const end = start + durationMs;
  const waits: number[] = [];
  const holds: [number, number][] = [];
  /** For each caller, since when it has been waiting, or 0. */
  const askedAt: number[] = [];
  let inTime = 0;
  let finished = 0;

  async function call(caller: number, from: number, until: number): Promise<void> {
    let now = from;
    function enter(): unknown {
      waits.push(performance.now() - (askedAt[caller] as number));
      askedAt[caller] = 0;
      return work?.(key, holds);
    }
    do {
      askedAt[caller] = now;
      await cycle(enter);
      now = performance.now();
      finished++;
      if (now <= end) inTime++;
    } while (now < until);
  }

  /** A wait counts from when its caller was due, so a process that falls behind cannot hide it. */
  async function arrive(perSecond: number): Promise<unknown> {
    const calls: Promise<void>[] = [];
    for (let due = start; due < end; due += 1000 / perSecond) {
      while (due > performance.now()) await sleep(due - performance.now());
      const arrival = call(calls.length, due, 0);
      arrival.catch(() => {});
      calls.push(arrival);
    }
    return Promise.all(calls);
  }

  await sleep(Math.max(0, start - performance.now()));
  const began = performance.now();
  const all = rate ? arrive(rate) : Promise.all(Array.from({ length: callers }, (_, each) => call(each, began, end)));
  const cutOff = await Promise.race([all.then(() => false), sleep(cutOffMs, true)]);
  for (const since of askedAt) if (since > 0) waits.push(performance.now() - since);
  return { inTime, finished, endedAt: Date.now(), waits: Float64Array.from(waits), cutOff, holds };
}
