import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertRising, type Cases, race } from '../trial.ts';
import { pending, soon } from '../wait.ts';

export const handOver: Cases = {
  async 'a detached lock outlives its instance, and one worker resumes it'({ open, a, b, c, name, queued }) {
    const web = await open();
    const lock = await web.acquire(name, { id: 'job', meta: { order: 7 } });
    const waiter = pending(c.acquire(name));
    await queued(1);
    await lock.detach();
    assert.equal(lock.held, false);
    await web.close();
    const [adopted, ...others] = (await race([a, b], 4, (locks) => locks.resume(name, 'job'))).filter(Boolean);
    assert.ok(adopted?.held, 'nobody got it');
    assert.deepEqual([adopted.id, others.length, waiter.settled], ['job', 0, false]);
    assert.deepEqual(
      (await c.inspect(name)).holders.map(({ meta }) => meta),
      [{ order: 7 }],
    );
    assert.equal(await adopted.release(), true);
    assertRising([lock.token, adopted.token, (await soon(waiter)).token]);
  },

  async 'only a detached lock with that id can be resumed'({ a, b, name }) {
    assert.equal(await b.resume(name, 'job'), null);
    const lock = await a.acquire(name, { id: 'job' });
    assert.equal(await b.resume(name, 'job'), null);
    await lock.detach();
    assert.equal(await b.resume(name, 'other'), null);
  },

  async 'a detached lock is released by id, not by its old handle'({ a, b, name, assertBusy, assertFree }) {
    const lock = await a.acquire(name, { id: 'job' });
    await lock.detach();
    await lock.release();
    await assertBusy();
    assert.equal(await b.release(name, 'job'), true);
    await assertFree();
  },

  async 'a detached lock lapses, and a resumed one renews'({ a, b, c, name, ttlMs, assertBusy }) {
    for (const each of [name, `${name}2`]) await (await a.acquire(each, { id: 'job', ttlMs })).detach();
    const adopted = await b.resume(`${name}2`, 'job', { ttlMs });
    await Promise.all([soon(c.acquire(name)), sleep(ttlMs * 1.5)]);
    assert.equal(await b.resume(name, 'job'), null);
    await assertBusy(`${name}2`);
    assert.equal(adopted?.held, true);
  },

  async 'a resumed permit is still one permit'({ a, b, c, name }) {
    await (await a.acquire(name, { id: 'job', limit: 2 })).detach();
    assert.ok(await b.resume(name, 'job'));
    await soon(c.acquire(name, { limit: 2 }));
    assert.equal(await c.tryAcquire(name, { limit: 2 }), null);
  },
};

export const noHandOver: Cases = {
  async 'is refused as unsupported, and the lock stays held'({ a, b, name, assertBusy }) {
    const lock = await a.acquire(name, { id: 'job' });
    await assert.rejects(lock.detach(), { code: 'UNSUPPORTED' });
    await assert.rejects(b.resume(name, 'job'), { code: 'UNSUPPORTED' });
    await assertBusy();
    assert.equal(lock.held, true);
  },
};
