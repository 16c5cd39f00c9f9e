import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertRising, type Cases, LONG_MS } from '../trial.ts';
import { lossOf, pending, soon } from '../wait.ts';

export const leases: Cases = {
  async 'a lease renews itself'({ brief, b, name, ttlMs }) {
    const lock = await brief.acquire(name);
    const waiter = pending(b.acquire(name));
    await sleep(ttlMs * 1.8);
    assert.deepEqual([lock.held, waiter.settled], [true, false]);
    assert.equal(await lock.release(), true);
    await soon(waiter);
  },

  async 'a fixed expiry ends for its holder before the next one enters'({ brief, b, name, ttlMs, assertBusy }) {
    const began = performance.now();
    const lock = await brief.acquire(name, { renew: false });
    const next = await soon(b.acquire(name));
    assert.equal(lock.held, false);
    assert.ok(performance.now() - began > ttlMs * 0.9, 'the lease was cut short');
    assert.equal(await lossOf(lock), 'expired');
    assertRising([lock.token, next.token]);
    await assert.rejects(lock.extend(LONG_MS), { code: 'LOCK_LOST' });
    assert.equal(await lock.release(), false);
    await assertBusy();
  },

  async 'a lease is counted from the grant, however long the wait was'({ a, brief, name, ttlMs, assertBusy }) {
    const holder = await a.acquire(name);
    const waiter = pending(brief.acquire(name, { renew: false }));
    await sleep(ttlMs * 1.25);
    const releasedAt = performance.now();
    await holder.release();
    const lock = await soon(waiter);
    assert.ok(performance.now() + lock.remainingMs > releasedAt + ttlMs * 0.8, `only ${lock.remainingMs} ms are left`);
    await assertBusy();
  },

  async 'extend lengthens a fixed expiry, and never shortens it'({ brief, name, ttlMs, lacks, assertBusy }) {
    const lock = await brief.acquire(name, { renew: false });
    if (lacks.includes('long-expiry')) return assert.rejects(lock.extend(LONG_MS), { code: 'UNSUPPORTED' });
    await lock.extend(LONG_MS);
    await lock.extend(100);
    await sleep(ttlMs * 1.3);
    await assertBusy();
    assert.equal(lock.held, true);
  },

  async "a call's own ttl replaces the instance's"({ a, b, name, ttlMs }) {
    assert.ok((await a.acquire(name, { ttlMs, renew: false })).remainingMs <= ttlMs);
    await soon(b.acquire(name));
  },

  async 'maxHoldMs signals the holder, and a waiter gets in'({ brief, b, name, ttlMs }) {
    const lock = await brief.acquire(name, { maxHoldMs: ttlMs / 2 });
    await soon(b.acquire(name));
    assert.equal(lock.signal.aborted, true);
    assert.equal(await lossOf(lock), 'max-hold');
  },

  async "withLock reports a loss, unless the callback's own error comes first"({ brief, name }) {
    const options = { renew: false };
    await Promise.all([
      assert.rejects(
        brief.withLock(name, options, (lock) => lossOf(lock)),
        { code: 'LOCK_LOST', reason: 'expired' },
      ),
      assert.rejects(
        brief.withLock(`${name}2`, options, (lock) => lossOf(lock).then(() => Promise.reject(new Error('mine')))),
        /mine/,
      ),
    ]);
  },

  async 'events tell of each grant, release, timeout and loss'({ open, name, ttlMs }) {
    const locks = await open({ ttlMs });
    const seen: string[] = [];
    for (const type of ['acquired', 'released', 'timeout', 'lost'] as const) {
      locks.on(type, (event) => void seen.push(`${type} ${event.name === name}`));
    }
    const lock = await locks.acquire(name, { maxHoldMs: ttlMs });
    await assert.rejects(locks.acquire(name, { waitMs: ttlMs / 2 }));
    await lossOf(lock);
    await lock.release();
    assert.deepEqual(seen.sort(), ['acquired true', 'lost true', 'released true', 'timeout true']);
  },
};
