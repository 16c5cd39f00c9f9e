import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertRising, type Cases, race } from '../trial.ts';
import { pending, soon } from '../wait.ts';

export const waiting: Cases = {
  async 'a release lets the waiter in promptly'({ a, b, name, queued }) {
    const holder = await a.acquire(name);
    const waiter = pending(b.acquire(name));
    await queued(1);
    assert.equal(waiter.settled, false);
    await holder.release();
    assertRising([holder.token, (await soon(waiter)).token]);
  },

  async 'the callers of one process are served in order'({ a, b, name }) {
    const holder = await a.acquire(name);
    const order: number[] = [];
    const served = pending(race([b], 12, (locks, index) => locks.withLock(name, () => order.push(index))));
    await holder.release();
    await soon(served);
    assert.deepEqual(order, [...Array(12).keys()]);
  },

  async 'processes are served in the order in which they queued'({ a, b, c, name, queued, lacks }) {
    const holder = await a.acquire(name);
    const order: number[] = [];
    const calls: Promise<unknown>[] = [];
    for (const [index, locks] of [c, b, a, b, c].entries()) {
      calls.push(pending(locks.withLock(name, { id: `${index}` }, () => order.push(index))));
      await queued(index + 1);
    }
    await holder.release();
    await Promise.all(calls);
    assert.deepEqual(lacks.includes('order') ? order.sort() : order, [0, 1, 2, 3, 4]);
  },

  async 'a busy process does not starve another'({ a, b, name }) {
    await a.withLock(name, () => {});
    let busy = true;
    const stream = pending(
      race([a], 4, async (locks) => {
        while (busy) await locks.withLock(name, () => sleep(5));
      }),
    );
    try {
      await sleep(20);
      await soon(b.withLock(name, () => {}));
    } finally {
      busy = false;
    }
    await stream;
  },

  async 'a wait ends after waitMs, naming the holder'({ a, b, name, ttlMs, queued, assertFree }) {
    const holder = await a.acquire(name, { id: 'the-holder' });
    const began = performance.now();
    await assert.rejects(soon(b.withLock(name, { waitMs: ttlMs }, () => assert.fail('entered'))), {
      code: 'LOCK_TIMEOUT',
      message: /the-holder|\ba\b/,
    });
    assert.ok(performance.now() - began > ttlMs - 5, 'the wait ended early');
    await queued(0);
    await holder.release();
    await assertFree();
  },

  async 'a cancelled waiter rejects with the reason, and lets the next one through'({ a, b, c, name, queued }) {
    const holder = await a.acquire(name);
    const controller = new AbortController();
    const cancelled = pending(b.acquire(name, { signal: controller.signal }));
    await queued(1);
    const next = pending(c.acquire(name));
    await queued(2);
    controller.abort(new Error('changed my mind'));
    await assert.rejects(cancelled, /changed my mind/);
    await assert.rejects(b.acquire(name, { signal: controller.signal }), /changed my mind/);
    assert.equal(next.settled, false);
    await holder.release();
    await soon(next);
  },

  async 'a grant that crosses a cancellation is passed on'({ a, b, c, name }) {
    for (let delayMs = 0; delayMs < 4; delayMs++) {
      const holder = await soon(a.acquire(name));
      const controller = new AbortController();
      const waiter = b.withLock(name, { signal: controller.signal }, () => 'entered').catch((reason) => reason);
      await b.inspect(name);
      const released = holder.release();
      if (delayMs > 0) await sleep(delayMs);
      controller.abort('cancelled');
      assert.match(await waiter, /^(entered|cancelled)$/);
      await released;
    }
    await soon(c.acquire(name));
  },

  async 'a signal has no effect after the grant'({ a, name, assertBusy }) {
    const controller = new AbortController();
    const lock = await a.acquire(name, { signal: controller.signal });
    controller.abort();
    await assertBusy();
    assert.ok(lock.held && !lock.signal.aborted);
  },

  async 'a waiter keeps its place for longer than its ttl'({ a, brief, c, name, ttlMs, queued, lacks }) {
    const holder = await a.acquire(name);
    const first = pending(brief.withLock(name, ({ token }) => token));
    await queued(1);
    const second = pending(c.withLock(name, ({ token }) => token));
    await sleep(ttlMs * 1.5);
    await holder.release();
    const tokens = await soon(Promise.all([first, second]));
    assertRising(lacks.includes('order') ? tokens.sort((x, y) => x - y) : tokens);
  },
};
