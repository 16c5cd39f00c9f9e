import { afterAll, expect, vi } from 'vitest';
import { connect, type Lock, type Locks } from '../../../src/index.ts';
import { CLIENTS, locksThrough } from '../../support/redis-clients.ts';
import { until } from '../../support/until.ts';

// These tests spend their time waiting, each on servers of its own.
vi.setConfig({ maxConcurrency: 20, testTimeout: 60_000 });

/** Far longer than any grace here, so only the grace can end a hold. */
export const TTL_MS = 60_000;
const WAYS = ['URL', ...Object.keys(CLIENTS)];

const endings: (() => unknown)[] = [];
afterAll(async () => {
  for (const end of endings.splice(0).reverse()) await end();
});

export function later(end: () => unknown): void {
  endings.push(end);
}

/** Has a server, group or proxy stopped after the file. */
export async function running<T extends { stop(): unknown }>(starting: Promise<T>): Promise<T> {
  const started = await starting;
  later(() => started.stop());
  return started;
}

/** An instance, by URL or through one of the user's clients, that keeps its warnings. */
export async function open(url: string, recoveryGraceMs: number, way = 'URL', options: object = {}) {
  const all = { ttlMs: TTL_MS, recoveryGraceMs, ...options };
  const { locks, close = () => locks.close({ timeoutMs: 0 }) } =
    way === 'URL' ? { locks: await connect(url, all) } : await locksThrough(way, url, all);
  later(close);
  const warnings: { code: string; message: string }[] = [];
  locks.on('warning', (warning) => warnings.push(warning));
  return Object.assign(locks, { warnings });
}

/** One lock for each way of connecting, named `prefix` and the way. `first` runs just before they are granted. */
export async function holdEveryWay(url: string, graceMs: number, prefix = '', first?: () => unknown) {
  const instances = await Promise.all(WAYS.map((way) => open(url, graceMs, way)));
  await Promise.all(instances.map((locks) => locks.withLock(`${prefix}any pause is over`, () => {})));
  await first?.();
  return Promise.all(instances.map((locks, i) => locks.acquire(prefix + WAYS[i])));
}

/**
 * The rival asks for a lock that is held. It must end up queued behind the holder, which shows that any pause is over,
 * and enter only after the release, with a larger token.
 */
export async function expectKept(lock: Lock, rival: Locks): Promise<void> {
  let entered = false;
  const next = rival.acquire(lock.name).finally(() => {
    entered = true;
  });
  next.catch(() => {});
  await until(async () => {
    const { holders, waiters } = await rival.inspect(lock.name);
    return entered || (waiters.length > 0 && holders.length > 0 && (await rival.tryAcquire(lock.name)) === null);
  }, 30_000);
  expect({ name: lock.name, entered, loss: lock.signal.reason }).toEqual({ name: lock.name, entered: false });
  expect(await lock.release()).toBe(true);
  expect((await next).token).toBeGreaterThan(lock.token);
  await (await next).release();
}

/** The rival gets in, but only after the holder has been told. */
export async function expectToldFirst(lock: Lock, rival: Locks): Promise<Lock> {
  const next = await rival.acquire(lock.name);
  expect({ name: lock.name, told: lock.signal.aborted, held: lock.held }).toEqual({
    name: lock.name,
    told: true,
    held: false,
  });
  expect(next.token).toBeGreaterThan(lock.token);
  return next;
}
