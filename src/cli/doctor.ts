import { randomUUID } from 'node:crypto';
import type { Locks } from '../locks.ts';
import type { Finding } from '../store.ts';
import { EXIT, Failure, toFailure } from './exit.ts';
import { print, printTable } from './terminal.ts';
import { type StoreFlags, withLocks } from './with-locks.ts';

const TRIES = 9;

/** Outlasts the default recovery grace: a server that has just started has no problem. */
const WAIT_MS = 12_000;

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

async function examine(locks: Locks): Promise<Finding[]> {
  return [
    ...(await orProblem('lock', 'Mend any problem below, or wait for a recovery to end.', tryLock(locks))),
    ...(await orProblem('store', 'Check that this user may read the settings of the store.', locks.diagnose())),
  ];
}

export async function doctor(flags: StoreFlags, json: boolean): Promise<void> {
  let status: number = EXIT.no;
  const findings = await withLocks(flags, examine).catch((error): Finding[] => {
    status = toFailure(error).status;
    if (status !== EXIT.unavailable) throw error;
    const remedy = "Check that the server runs, and the URL's host, port, TLS, user and password.";
    return [{ topic: 'connection', detail: error.message, remedy }];
  });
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
  if (findings.some(({ remedy }) => remedy)) throw new Failure(status);
}
