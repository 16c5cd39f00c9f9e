import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import type { Locks } from '../../src/index.ts';
import { pending, soon } from '../../src/testing/wait.ts';
import type { Child } from '../support/child.ts';
import { LONG_MS, newName, type Stage, TTL_MS } from './stage.ts';

export function processScenarios(stage: Stage): void {
  let locks: Locks;
  let other: Locks;
  let children: Child[];
  // All start before any lease runs: starting them takes all the processor that there is.
  beforeAll(async () => {
    [locks, other] = [await stage.open(), await stage.open()];
    children = [];
    for (let pair = 0; pair < 3; pair++) children.push(...(await Promise.all([stage.child(), stage.child()])));
  });

  test.concurrent('a holder frozen past its ttl is told, stays alive, and does not get the lock back', async () => {
    const [child, name] = [children.pop(), newName()];
    const first = await child.acquire(name);
    child.freeze();
    expect(await soon(locks.withLock(name, ({ token }) => token))).toBeGreaterThan(first.token);
    child.thaw();
    expect(await child.holds(name)).toBe(false);
    expect((await child.event('lost', name)).reason).toBe('expired');
    await child.run(({ locks }, name) => locks.inspect(name), name);
    expect((await locks.inspect(name)).holders).toEqual([]);
    const next = await locks.acquire(name);
    expect(await child.release(name)).toBe(false);
    expect(await next.release()).toBe(true);
    expect((await child.acquire(name)).token).toBeGreaterThan(next.token);
  });

  test.concurrent('after the event loop was blocked past the ttl, held is false in the same tick', async () => {
    const seen = await children.pop().run(
      async ({ locks }, name, ttlMs) => {
        const lock = await locks.acquire(name);
        const before = lock.held;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ttlMs);
        return [before, lock.held, lock.signal.aborted];
      },
      newName(),
      TTL_MS,
    );
    expect(seen).toEqual([true, false, true]);
  });

  test.concurrent('what a killed process held or waited for passes on: lock, permit, job and office', async () => {
    const child = children.pop();
    const [lock, permit, awaited, job, office] = Array.from({ length: 5 }, newName);
    const blocker = await locks.acquire(awaited);
    const { token } = await child.acquire(lock);
    await child.acquire(permit, { limit: 3, weight: 2 });
    child.acquire(awaited);
    await stage.queued(locks, awaited);
    child.run(({ locks }, name) => locks.once(name, { keepMs: 60_000 }, () => new Promise(() => {})), job);
    child.run(({ locks }, name) => locks.lead(name, () => new Promise(() => {})), office);
    await Promise.all([child.event('acquired', job), child.event('acquired', office)]);
    const heirs = pending(
      Promise.all([
        other.withLock(lock, (next) => next.token > token),
        other.withLock(permit, { limit: 3, weight: 2 }, () => true),
        other.withLock(awaited, () => true),
        other.once(job, { keepMs: LONG_MS }, () => {}).then(({ ran }) => ran),
        other.lead(office, () => true),
      ]),
    );
    await child.kill();
    await blocker.release();
    expect(await soon(heirs)).toEqual([true, true, true, true, true]);
  });

  test.concurrent('a waiter frozen past its ttl queues again, and does not enter on its old grant', async () => {
    const [child, name] = [children.pop(), newName()];
    const first = await locks.acquire(name);
    const waiter = pending(child.acquire(name));
    await stage.queued(locks, name);
    await child.run(({ locks }, name) => locks.inspect(name), name);
    child.freeze();
    await first.release();
    const second = await soon(other.acquire(name));
    child.thaw();
    await stage.queued(locks, name);
    await child.run(({ locks }, name) => locks.inspect(name), name);
    expect(waiter.settled).toBe(false);
    await second.release();
    expect((await soon(waiter)).token).toBeGreaterThan(second.token);
  });

  test.concurrent("steps of a client's wall clock change nothing", async () => {
    const [child, name] = [children.pop(), newName()];
    const step = (byMs) =>
      child.run((scope, byMs) => {
        scope.realNow ??= Date.now;
        Date.now = () => scope.realNow() + byMs;
      }, byMs);
    const ours = await locks.acquire(name, { limit: 2 });
    await child.acquire(name, { limit: 2 });
    for (const byMs of [3_600_000, -3_600_000]) {
      await step(byMs);
      await sleep(TTL_MS * 0.6);
      expect(await child.run(({ locks }, name) => locks.tryAcquire(name, { limit: 2 }), name)).toBe(null);
      expect(await other.tryAcquire(name, { limit: 2 })).toBe(null);
      expect(await child.holds(name)).toBe(true);
    }
    await Promise.all([child.release(name), ours.release()]);
    expect((await child.acquire(name)).token).toBeGreaterThan(ours.token);
  });

  test.concurrent('close rejects waiters, lets the work end and releases, and the process exits', async () => {
    const [child, name, busy] = [children.pop(), newName(), newName()];
    await locks.acquire(busy);
    const outcomes = await child.run(
      async ({ locks }, name, busy) => {
        const waiter = locks.acquire(busy).catch((error) => error.code);
        let closed: unknown;
        const work = await locks.withLock(name, async (lock) => {
          closed = locks.close();
          await waiter;
          await new Promise((resolve) => setTimeout(resolve, 100));
          return lock.held;
        });
        await closed;
        return [await waiter, work];
      },
      name,
      busy,
    );
    expect(outcomes).toEqual(['LOCKS_CLOSED', true]);
    expect((await locks.inspect(name)).holders).toEqual([]);
    expect(await soon(child.close())).toBe(0);
  });

  test.concurrent('a 10 ms job that three hosts fire 2 s apart runs once', async () => {
    const name = newName();
    const fire = async (host: Locks, index: number) => {
      await sleep(index * 2_000);
      return (await host.once(name, { keepMs: LONG_MS }, () => sleep(10))).ran;
    };
    expect(await Promise.all([locks, other, await stage.open()].map(fire))).toEqual([true, false, false]);
  });
}
