import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertRising, type Cases, race } from '../trial.ts';

const ENDINGS = [
  '',
  'a',
  'A',
  'a ',
  'a:queue',
  '{a}',
  'a}{',
  '{}',
  '锁',
  'a/b',
  'a/',
  '/..',
  'a*',
  '%61',
  '\'"\\',
  '\0',
  '\n',
  '\u00e9',
  'e\u0301',
  '🔒',
  '🔓',
];

export const exclusion: Cases = {
  async 'never two inside, and tokens rise'({ a, b, c, name }) {
    const tokens: number[] = [];
    let counter = 0;
    await race([a, b, c], 51, (locks) =>
      locks.withLock(name, async ({ token }) => {
        const read = counter;
        tokens.push(token);
        await sleep(1);
        counter = read + 1;
      }),
    );
    assert.equal(counter, 51);
    assertRising(tokens);
  },

  async 'tokens rise across idle times'({ a, b, name }) {
    const tokens: number[] = [];
    for (const locks of [a, b, b, a]) tokens.push(await locks.withLock(name, ({ token }) => token));
    assertRising(tokens);
  },

  async 'withLock releases before it resolves or rejects'({ a, name, assertFree, assertBusy }) {
    assert.equal(await a.withLock(name, () => assertBusy().then(() => 42)), 42);
    await assertFree();
    const error = new Error('from the callback');
    await assert.rejects(
      a.withLock(name, () => Promise.reject(error)),
      (thrown) => thrown === error,
    );
    await assertFree();
  },

  async 'tryAcquire gives null while the name is held, and leaves nothing behind'({ a, b, name, assertFree }) {
    const lock = await a.tryAcquire(name);
    assert.ok(lock?.held);
    assert.equal(lock.name, name);
    assert.deepEqual([await a.tryAcquire(name), await b.tryAcquire(name)], [null, null]);
    await lock[Symbol.asyncDispose]();
    await assertFree();
  },

  async 'of many who try at once, at most one gets it'({ a, b, c, name, lacks }) {
    const winners = (await race([a, b, c], 9, (locks) => locks.tryAcquire(name))).filter(Boolean);
    assert.ok(winners.length === 1 || (winners.length === 0 && lacks.includes('order')), `${winners.length} got it`);
  },

  async 'a second release does not free the next holder, even with the same id'({ a, name, assertBusy }) {
    const first = await a.acquire(name, { id: 'same' });
    assert.equal(await first.release(), true);
    assert.equal(first.held, false);
    assert.throws(() => first.assertHeld(), { code: 'LOCK_LOST' });
    await a.acquire(name, { id: 'same' });
    await first.release();
    await assertBusy();
  },

  async 'two calls with one id exclude each other'({ a, b, name }) {
    assert.equal((await a.acquire(name, { id: 'same' })).id, 'same');
    for (const locks of [a, b]) assert.equal(await locks.tryAcquire(name, { id: 'same' }), null);
  },

  async 'only the owner releases by id'({ a, b, name, assertFree, assertBusy }) {
    const anonymous = await a.acquire(name);
    assert.equal(await b.release(name, anonymous.id), false);
    await anonymous.release();
    await a.acquire(name, { id: 'mine' });
    for (const id of ['theirs', 'MINE', 'mine ']) assert.equal(await b.release(name, id), false);
    await assertBusy();
    assert.equal(await b.release(name, 'mine'), true);
    assert.equal(await b.release(name, 'mine'), false);
    await assertFree();
  },

  async 'names are compared byte for byte'({ a, b, name, assertBusy, assertFree }) {
    const longest = name.padEnd(511, '/');
    const names = [...ENDINGS.map((ending) => name + ending), `{${name}}`, `}${name}`, `${longest}x`, `${longest}y`];
    const held = await Promise.all(names.map((each) => a.tryAcquire(each)));
    assert.deepEqual(
      held.map((lock) => lock?.name),
      names,
    );
    await Promise.all(names.map((each) => assertBusy(each)));
    const shown = await Promise.all(names.map((each) => b.inspect(each)));
    assert.deepEqual(
      shown.map(({ holders }) => holders.map(({ id }) => id)),
      held.map((lock) => [lock?.id]),
    );
    await Promise.all(held.map((lock) => lock?.release()));
    await Promise.all(names.map((each) => assertFree(each)));
  },

  async 'bad input is refused, and takes nothing'({ a, name, assertFree }) {
    for (const bad of ['', 'x'.repeat(513), '\ud800', 42, []]) {
      await assert.rejects(async () => a.acquire(bad as string), /^(Type|Range)Error: .*name/);
    }
    const options = [
      { ttlMs: 99 },
      { waitMs: -1 },
      { weight: 3, limit: 2 },
      { mode: 'read' },
      { meta: 'x'.repeat(1_024) },
      { ttl: 1 },
    ];
    for (const bad of options) {
      await assert.rejects(
        async () => a.acquire(name, bad as object),
        new RegExp(`^(Type|Range)Error: .*${Object.keys(bad)[0]}`),
      );
    }
    await assertFree();
  },
};
