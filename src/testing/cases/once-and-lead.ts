import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Locks } from '../../index.ts';
import type { Lock } from '../../types.ts';
import { assertRising, type Cases, LONG_MS, race } from '../trial.ts';
import { eventually, gate, pending, soon } from '../wait.ts';

const keep = { keepMs: LONG_MS };

/** Campaigns until it is told to step down, noting each term in `terms`. */
function campaign(locks: Locks, name: string, terms: Lock[], meta?: string) {
  const controller = new AbortController();
  const ended = pending(
    locks.lead(name, { meta, signal: controller.signal }, async (lock) => {
      assert.ok(
        terms.every((earlier) => !earlier.held),
        'two leaders',
      );
      terms.push(lock);
      if (!lock.signal.aborted) await new Promise((resolve) => lock.signal.addEventListener('abort', resolve));
    }),
  );
  return async (): Promise<void> => {
    controller.abort();
    await soon(ended).catch((error) => assert.equal(error, controller.signal.reason));
  };
}

export const onceAndLead: Cases = {
  async 'once runs one of many, and remembers it'({ a, b, c, name, assertFree }) {
    let runs = 0;
    const results = await race([a, b, c], 6, (locks) => locks.once(name, keep, () => ++runs));
    assert.deepEqual(
      results.filter(({ ran }) => ran),
      [{ ran: true, value: 1 }],
    );
    assert.deepEqual(await b.once(name, keep, () => ++runs), { ran: false, value: undefined });
    assert.equal(runs, 1);
    await assertFree();
  },

  async 'once runs again after keepMs'({ a, b, name, ttlMs }) {
    const began = performance.now();
    assert.equal((await a.once(name, { keepMs: ttlMs }, () => {})).ran, true);
    await eventually(async () => (await b.once(name, { keepMs: ttlMs }, () => {})).ran);
    assert.ok(performance.now() - began > ttlMs * 0.9, 'it was forgotten early');
  },

  async 'once is taken over when the runner throws'({ a, b, name, queued }) {
    const [started, fail] = [gate(), gate()];
    const first = pending(
      a.once(name, keep, async () => {
        started.open();
        await fail;
        throw new Error('the job failed');
      }),
    );
    await started;
    const second = pending(b.once(name, keep, () => 'taken over'));
    await queued(1);
    fail.open();
    await assert.rejects(first, /the job failed/);
    assert.deepEqual(await soon(second), { ran: true, value: 'taken over' });
  },

  async 'once does not run for those who waited, however long the run took'({ a, b, name, ttlMs, queued }) {
    const [started, finish] = [gate(), gate()];
    const brief = { keepMs: ttlMs / 4 };
    const first = pending(
      a.once(name, brief, () => {
        started.open();
        return finish;
      }),
    );
    await started;
    const second = pending(b.once(name, brief, () => {}));
    await Promise.all([queued(1), sleep(ttlMs / 2)]);
    finish.open();
    assert.deepEqual([(await first).ran, (await soon(second)).ran], [true, false]);
    assert.equal((await b.once(name, brief, () => {})).ran, true, 'keepMs counts from the start of the run');
  },

  async 'lead has one leader, who shows its meta and can step down'({ a, b, c, name, queued, assertFree }) {
    const terms: Lock[] = [];
    const leader = async (): Promise<unknown[]> => (await c.inspect(name)).holders.map(({ meta }) => meta);
    const stopA = campaign(a, name, terms, 'A');
    await eventually(() => terms.length === 1);
    const stopB = campaign(b, name, terms, 'B');
    await queued(1);
    assert.deepEqual(await leader(), ['A']);
    await stopA();
    await eventually(() => terms.length === 2);
    assert.deepEqual(await leader(), ['B']);
    await stopB();
    assertRising(terms.map(({ token }) => token));
    await assertFree();
  },

  async 'lead campaigns again after a loss'({ brief, b, name }) {
    const terms: Lock[] = [];
    const stop = campaign(brief, name, terms);
    await eventually(() => terms.length === 1);
    await b.revoke(name);
    await eventually(() => terms.length === 2);
    await stop();
    assertRising(terms.map(({ token }) => token));
  },
};
