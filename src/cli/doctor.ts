import { randomUUID } from 'node:crypto';
import type { Locks } from '../locks.ts';
import type { Finding } from '../store.ts';
import { EXIT, Failure } from './exit.ts';
import { print, printTable } from './terminal.ts';

const TRIES = 9;

/** Long enough to see an outage, and short of a recovery grace, which is worth reporting instead of sitting out. */
const WAIT_MS = 3000;

async function tryLock(locks: Locks): Promise<Finding[]> {
  const name = `lockstead-doctor:${randomUUID()}`;
  const times: number[] = [];
  while (times.length < TRIES) {
    const startedAt = performance.now();
    const lock = await locks.acquire(name, { waitMs: WAIT_MS });
    if (!(await lock.release())) throw new Error('the store had lost the lock before it was released');
    times.push((performance.now() - startedAt) / 2);
  }
  const medianMs = times.sort((a, b) => a - b)[TRIES >> 1] as number;
  const roundTrip = { topic: 'round trip', detail: `${medianMs.toFixed(2)} ms` };
  const remedy = 'Use a nearer or less busy store, or a longer ttl: renewals have too little time.';
  return [
    { topic: 'lock', detail: 'taken and released' },
    medianMs > locks.ttlMs / 20 ? { ...roundTrip, remedy } : roundTrip,
  ];
}

/** One check's failure is a finding, so that it does not hide the other's, which may have the cause. */
function orProblem(topic: string, remedy: string, check: Promise<Finding[]>): Promise<Finding[]> {
  return check.catch((error: Error) => [{ topic, detail: error.message, remedy }]);
}

export async function doctor(locks: Locks, json: boolean): Promise<void> {
  const findings = [
    ...(await orProblem('lock', 'Mend any problem below, or wait for a recovery to end.', tryLock(locks))),
    ...(await orProblem('store', 'Check that this user may read the settings of the store.', locks.diagnose())),
  ];
  if (json) print(JSON.stringify(findings));
  else {
    printTable(
      findings.flatMap(({ topic, detail, remedy }) =>
        remedy
          ? [
              ['PROBLEM', topic, detail],
              ['', '', `Remedy: ${remedy}`],
            ]
          : [['ok', topic, detail]],
      ),
    );
  }
  if (findings.some(({ remedy }) => remedy)) throw new Failure(EXIT.no);
}
