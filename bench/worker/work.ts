import { setTimeout as sleep } from 'node:timers/promises';
import { machineNow } from '../../test/support/clock.ts';
import { ioredisAt } from '../contenders/redis-clients.ts';
import { type Job, PERMITS } from '../race/job.ts';
import { kept } from './kept.ts';

/** What a caller does while it holds the lock. `key` is the round's own, and `holds` is filled by the `pause` work. */
export type Work = (key: string, holds: [number, number][]) => Promise<void>;

export async function openWork({ workload, site }: Job): Promise<Work | undefined> {
  if (workload.work === undefined) return undefined;
  if (workload.work === 'pause') {
    return async (_, holds) => {
      const enteredAt = machineNow();
      await sleep(5 + Math.random() * 20);
      holds.push([enteredAt, machineNow()]);
    };
  }
  const data = await kept(
    'work',
    () => ioredisAt(site.workPort),
    (client) => client.disconnect(),
  );
  if (workload.work === 'counter') return async (key) => void (await data.set(key, Number(await data.get(key)) + 1));
  return async (key) => {
    const inside = await data.incr(key);
    if (inside > PERMITS) throw new Error(`${inside} holders had ${PERMITS} permits`);
    await data.decr(key);
  };
}
