import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertRising, type Cases, race } from '../trial.ts';
import { eventually, lossOf, pending, soon } from '../wait.ts';

const shared = { mode: 'shared' } as const;

export const sharing: Cases = {
  async 'readers overlap, and a writer waits for the last of them'({ a, b, c, name, queued }) {
    const [last, ...others] = await soon(race([a, b], 4, (locks) => locks.acquire(name, shared)));
    assert.ok(last);
    const writer = pending(c.acquire(name));
    await queued(1);
    await Promise.all(others.map((reader) => reader.release()));
    assert.equal((await c.inspect(name)).holders.length, 1);
    assert.equal(writer.settled, false);
    await last.release();
    const { token } = await soon(writer);
    for (const reader of [last, ...others]) assertRising([reader.token, token]);
  },

  async 'a writer keeps readers out, then all of them enter'({ a, b, c, name, queued }) {
    const writer = await a.acquire(name);
    assert.equal(await b.tryAcquire(name, shared), null);
    const readers = pending(race([b, c], 4, (locks) => locks.acquire(name, shared)));
    await queued(4);
    await writer.release();
    for (const reader of await soon(readers)) assertRising([writer.token, reader.token]);
  },

  async 'a stream of readers does not starve a writer'({ a, b, c, name }) {
    let reading = true;
    let reader = await a.acquire(name, shared);
    const writer = pending(c.withLock(name, () => assert.equal(reader.held, false)));
    // Each reader lets go only once the next has entered or been refused, so the name is never free by chance.
    const stream = pending(
      (async () => {
        while (reading) {
          const next = await b.tryAcquire(name, shared);
          await reader.release();
          if (!next) return;
          reader = next;
          await sleep(5);
        }
      })(),
    );
    try {
      await soon(writer);
    } finally {
      reading = false;
    }
    await stream;
  },

  async 'a reader that lapses does not take the others with it'({ a, brief, name, assertBusy, assertFree }) {
    const lasting = await a.acquire(name, shared);
    await lossOf(await brief.acquire(name, { ...shared, renew: false }));
    await eventually(async () => (await a.inspect(name)).holders.length < 2);
    await assertBusy();
    assert.equal(await lasting.release(), true);
    await assertFree();
  },

  async 'permits never exceed the limit'({ a, b, c, name }) {
    let load = 0;
    await race([a, b, c], 20, (locks, index) => {
      const weight = 1 + (index % 2);
      return locks.withLock(name, { limit: 3, weight }, async () => {
        load += weight;
        assert.ok(load <= 3, `${load} of 3 permits are out`);
        await sleep(5);
        load -= weight;
      });
    });
  },

  async 'all permits can be out at once, and each release frees its own'({ a, b, c, name }) {
    const two = await a.acquire(name, { limit: 3, weight: 2 });
    await soon(b.acquire(name, { limit: 3 }));
    assert.equal(await c.tryAcquire(name, { limit: 3 }), null);
    await two.release();
    await soon(race([a, c], 2, (locks) => locks.acquire(name, { limit: 3 })));
    assert.equal(await c.tryAcquire(name, { limit: 3 }), null);
  },

  async 'where callers disagree on the limit, the strictest wins'({ a, b, c, name }) {
    const strict = await a.acquire(name, { limit: 2 });
    await soon(b.acquire(name, { limit: 5 }));
    assert.equal(await c.tryAcquire(name, { limit: 5 }), null);
    await strict.release();
    await soon(c.acquire(name, { limit: 5 }));
    assert.equal(await a.tryAcquire(name, { limit: 2 }), null);
  },

  async 'readers enter when the writer ahead of them gives up'({ a, b, c, name, queued }) {
    await a.acquire(name, shared);
    const controller = new AbortController();
    const writer = pending(b.acquire(name, { signal: controller.signal }));
    await queued(1);
    const reader = pending(c.acquire(name, shared));
    await queued(2);
    controller.abort();
    await assert.rejects(writer);
    assert.equal((await soon(reader)).held, true);
  },
};
