import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cases, race } from '../trial.ts';
import { eventually, gate, lossOf, pending, soon } from '../wait.ts';

/** Holding more than one thing: several names, and one name again. */
export const nesting: Cases = {
  async 'several names are held together, with repeats ignored'({ a, name, assertBusy, assertFree }) {
    const names = ['z', 'x', 'y'].map((each) => name + each);
    const all = await a.acquire([...names, ...names]);
    assert.deepEqual(
      all.locks.map((lock) => lock.name),
      names,
    );
    for (const each of names) await assertBusy(each);
    assert.deepEqual([all.held, await all.release(), all.held], [true, true, false]);
    for (const each of names) await assertFree(each);
  },

  async 'opposite orders do not deadlock'({ a, b, c, name }) {
    const names = [`${name}x`, `${name}y`];
    let inside = 0;
    await race([a, b, c], 12, (locks, index) =>
      locks.withLock(index % 2 ? names : names.toReversed(), async () => {
        assert.equal(++inside, 1);
        await sleep(1);
        inside--;
      }),
    );
  },

  async 'several names are all or none'({ a, b, c, name, ttlMs, assertFree }) {
    const [x, y] = [`${name}x`, `${name}y`];
    await a.acquire(y);
    assert.equal(await b.tryAcquire([x, y]), null);
    await assertFree(x);
    await assert.rejects(b.acquire([x, y], { waitMs: ttlMs }), { code: 'LOCK_TIMEOUT' });
    await soon(c.acquire(x));
  },

  async 'losing one name aborts the whole handle'({ brief, b, name }) {
    const all = await brief.acquire([`${name}x`, `${name}y`]);
    await b.revoke(`${name}y`);
    assert.equal(await lossOf(all), 'revoked');
    assert.deepEqual([all.held, await all.release()], [false, false]);
  },

  async 'a reentrant call chain enters again, one branch at a time'({ open, name, assertBusy, assertFree }) {
    const locks = await open({ reentrant: true });
    let inside = 0;
    await locks.withLock(name, async () => {
      await soon(
        race([locks], 3, () =>
          locks.withLock(name, async () => {
            assert.equal(++inside, 1);
            await locks.withLock([name, `${name}2`], () => assertBusy(`${name}2`));
            inside--;
          }),
        ),
      );
      await assertBusy();
    });
    await assertFree();
    await locks.withLock(name, { mode: 'shared' }, async () => {
      await assert.rejects(soon(locks.withLock(name, () => {})), /shared/);
    });
  },

  async 'a task that outlives a reentrant hold queues like anyone else'({ open, b, name, queued }) {
    const locks = await open({ reentrant: true });
    const later = gate();
    const [task] = await locks.withLock(name, () => [pending(later.then(() => locks.withLock(name, () => {})))]);
    assert.ok(task);
    const other = await b.acquire(name);
    later.open();
    await queued(1);
    assert.equal(task.settled, false);
    await other.release();
    await eventually(() => task.settled);
    await task;
  },

  async 'without reentrancy, a nested call times out and names the likely cause'({ a, name, ttlMs }) {
    await a.withLock(name, () =>
      assert.rejects(
        a.withLock(name, { waitMs: ttlMs }, () => {}),
        { code: 'LOCK_TIMEOUT', message: /reentran/ },
      ),
    );
  },
};
