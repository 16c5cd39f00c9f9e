import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { pending } from '../../src/testing/wait.ts';
import { stageOnRedis } from '../suites/on-redis.ts';
import { newName, TTL_MS } from '../suites/stage.ts';

// A loaded machine only ever adds delay, so one attempt within a bound shows that the design keeps it. The waiters have
// long leases: their own check-ins, 10 s apart, cannot bring them in on time.
describe('how long the dead and the slow can delay a waiter', { retry: 4, concurrent: true }, () => {
  const { open, child, send, queued } = stageOnRedis();

  /** Runs `act`, and gives the time from just before it until the waiter has entered. */
  async function delayAfter(act: () => unknown, waiter: Promise<unknown>): Promise<number> {
    const began = performance.now();
    await Promise.all([act(), waiter]);
    return performance.now() - began;
  }

  test('a killed holder: its ttl and 200 ms', async () => {
    const [locks, holder, name] = [await open(), await child(), newName()];
    await holder.acquire(name);
    expect(await delayAfter(holder.kill, locks.acquire(name))).toBeLessThan(TTL_MS + 200);
  });

  test.for([
    ['killed', 'kill', 30_000, 200],
    ['frozen', 'freeze', TTL_MS, TTL_MS + 200],
  ])('20 %s waiters', async ([, harm, ttlMs, boundMs]) => {
    const [locks, other, victim, name] = [await open(), await open(), await child({ ttlMs }), newName()];
    const holder = await locks.acquire(name);
    for (let count = 0; count < 20; count++) victim.acquire(name, { id: `waiter ${count}` });
    await queued(locks, name, 20);
    const waiter = pending(other.acquire(name));
    await queued(locks, name, 21);
    await victim[harm]();
    // By its answer, the server has seen the connections of a killed process close.
    await send('PING');
    expect(await delayAfter(() => holder.release(), waiter)).toBeLessThan(boundMs);
  });

  test("a recipe client's release: 100 ms, at any moment", async () => {
    const locks = await open();
    const delays = [0, 70, 140, 210, 280].map(async (afterMs) => {
      const name = newName();
      await send('SET', `lock:${name}`, 'theirs', 'NX', 'PX', 30_000);
      const waiter = pending(locks.acquire(name));
      await queued(locks, name);
      await sleep(afterMs);
      return delayAfter(() => send('DEL', `lock:${name}`), waiter);
    });
    expect(Math.max(...(await Promise.all(delays)))).toBeLessThan(100);
  });

  test("20 killed waiters behind a recipe client's key: 200 ms", async () => {
    const [locks, victim, name] = [await open(), await child({ ttlMs: 30_000 }), newName()];
    await send('SET', `lock:${name}`, 'theirs', 'NX', 'PX', 30_000);
    for (let count = 0; count < 20; count++) victim.acquire(name, { id: `waiter ${count}` });
    await queued(locks, name, 20);
    await victim.kill();
    const waiter = pending(locks.acquire(name));
    await locks.inspect(name);
    expect(await delayAfter(() => send('DEL', `lock:${name}`), waiter)).toBeLessThan(200);
  });

  test("a leader's step-down: 50 ms", async () => {
    const [a, b, name, controller] = [await open(), await open(), newName(), new AbortController()];
    const first = a.lead(name, { signal: controller.signal }, ({ signal }) => once(signal, 'abort'));
    await a.inspect(name);
    const second = pending(b.lead(name, () => {}));
    await queued(a, name);
    expect(await delayAfter(() => controller.abort(), second)).toBeLessThan(50);
    await first;
  });

  test('a waiter does not spin, and a revoked holder is told at once', async () => {
    const [a, b, name] = [await open(), await open(), newName()];
    const holder = await a.acquire(name);
    const waiter = pending(b.withLock(name, () => {}));
    await queued(a, name);
    await sleep(200);
    const expiries = async () => (await a.inspect(name)).waiters.map(({ expiresAt }) => expiresAt);
    // Each time that a waiter asks, its claim is extended.
    const before = await expiries();
    await sleep(1_000);
    expect(await expiries()).toEqual(before);
    expect(await delayAfter(() => b.revoke(name), once(holder.signal, 'abort'))).toBeLessThan(200);
    await holder.release();
    await waiter;
  });
});
