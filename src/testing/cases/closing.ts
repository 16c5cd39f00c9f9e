import assert from 'node:assert/strict';
import type { Cases } from '../trial.ts';
import { gate, lossOf, pending, soon } from '../wait.ts';

export const closing: Cases = {
  async 'close rejects waiters and new calls, and lets work finish'({ open, a, name, queued, assertBusy, assertFree }) {
    const locks = await open();
    const other = await a.acquire(`${name}2`);
    const [started, finish] = [gate(), gate()];
    const work = pending(
      locks.withLock(name, () => {
        started.open();
        return finish;
      }),
    );
    await started;
    const waiters = [pending(locks.acquire(name)), pending(locks.acquire(`${name}2`))];
    await queued(1, `${name}2`);
    const closed = pending(locks.close());
    for (const waiter of waiters) await assert.rejects(soon(waiter), { code: 'LOCKS_CLOSED' });
    await assert.rejects(locks.acquire(`${name}3`), { code: 'LOCKS_CLOSED' });
    await assertBusy();
    assert.equal(closed.settled, false);
    finish.open();
    await soon(Promise.all([work, closed]));
    await other.release();
    await assertFree();
    await assertFree(`${name}2`);
  },

  async 'close aborts a holder that does not finish in time'({ open, b, name, ttlMs }) {
    const locks = await open({ ttlMs });
    const lock = await locks.acquire(name);
    await soon(locks.close({ timeoutMs: 50 }));
    assert.equal(await lossOf(lock), 'closed');
    await soon(b.acquire(name));
  },
};
