import assert from 'node:assert/strict';
import type { Locks } from '../../index.ts';
import { assertRising, type Cases, LONG_MS } from '../trial.ts';
import { lossOf, pending, soon } from '../wait.ts';

async function listed(locks: Locks, prefix: string): Promise<string[]> {
  const names: string[] = [];
  for await (const { name, holders } of locks.list(prefix)) names.push(...holders.map(() => name));
  return names.sort();
}

export const inspection: Cases = {
  async 'inspect shows holders and waiters'({ a, b, c, name, queued, lacks }) {
    const idle = await c.inspect(name);
    assert.deepEqual([idle.name, idle.holders, idle.waiters], [name, [], []]);
    const id = 'id |:,"\\\n锁';
    const meta = { text: '\0 |:,"\\\n锁🔒', list: [], none: null, number: 2 ** 53 - 1 };
    const { token } = await a.acquire(name, { id, meta });
    pending(b.acquire(name, { id: 'reader', mode: 'shared' }));
    await queued(1);
    const { now, holders, waiters } = await c.inspect(name);
    assert.deepEqual(
      holders.map((each) => [each.id, each.owner, each.mode, each.token, each.meta]),
      [[id, 'a', 'exclusive', token, meta]],
    );
    for (const { since, expiresAt } of holders) {
      assert.ok(since <= now + 100 && since > now - LONG_MS, `since is ${since} at ${now}`);
      assert.ok(
        expiresAt === null || (expiresAt > now && expiresAt < now + LONG_MS + 100),
        `expiresAt is ${expiresAt} at ${now}`,
      );
    }
    if (lacks.includes('waiters')) return;
    assert.deepEqual(
      waiters.map((each) => [each.id, each.owner, each.mode, each.token]),
      [['reader', 'b', 'shared', null]],
    );
  },

  async 'inspect shows a lock taken with no options, and permits'({ a, b, c, name }) {
    const plain = await a.acquire(name);
    const permit = await b.acquire(`${name}2`, { limit: 5, weight: 2 });
    const holders = [...(await c.inspect(name)).holders, ...(await c.inspect(`${name}2`)).holders];
    assert.deepEqual(
      holders.map((each) => [each.id, each.owner, each.token, each.weight, each.limit]),
      [
        [plain.id, 'a', plain.token, 1, 1],
        [permit.id, 'b', permit.token, 2, 5],
      ],
    );
  },

  async 'list shows the held names with a prefix, taken literally'({ a, b, name }) {
    const odd = ['*', '%', '_', '?', '[a]', '\\', '/', '{', '锁', 'A'].map((each) => name + each);
    const names = [...odd.map((each) => `${each}.`), ...Array.from({ length: 20 }, (_, index) => `${name}a${index}`)];
    const held = await Promise.all(names.map((each, index) => a.acquire(each, index % 2 ? { mode: 'shared' } : {})));
    await a.once(`${name}done`, { keepMs: LONG_MS }, () => {});
    assert.deepEqual(await listed(b, name), names.toSorted());
    assert.deepEqual(
      await Promise.all(odd.map((each) => listed(b, each))),
      odd.map((each) => [`${each}.`]),
    );
    await Promise.all(held.map((lock) => lock.release()));
    assert.deepEqual(await listed(b, name), []);
  },

  async 'revoke signals the holder, and the waiter enters when it releases'({ brief, b, c, name, ttlMs, queued }) {
    const lock = await brief.acquire(name, { ttlMs: ttlMs * 4 });
    const waiter = pending(b.acquire(name));
    await queued(1);
    assert.ok(await c.revoke(name, { id: lock.id }));
    assert.equal(await lossOf(lock), 'revoked');
    assert.equal(waiter.settled, false);
    assert.equal(await lock.release(), false);
    assertRising([lock.token, (await soon(waiter)).token]);
  },

  async 'a revoked holder that never releases lapses'({ brief, b, name }) {
    const lock = await brief.acquire(name);
    await b.revoke(name);
    await soon(b.acquire(name));
    assert.equal(lock.held, false);
  },

  async 'a forced revoke hands over at once'({ a, b, c, name, queued, assertBusy }) {
    const lock = await a.acquire(name);
    const waiter = pending(b.acquire(name));
    await queued(1);
    assert.ok(await c.revoke(name, { id: lock.id, force: true }));
    assertRising([lock.token, (await soon(waiter)).token]);
    await lock.release();
    await assertBusy();
  },

  async 'revoke hits only the claim that it names'({ brief, b, name }) {
    const earlier = await brief.withLock(name, ({ id }) => id);
    const kept = await brief.acquire(name, { mode: 'shared' });
    const hit = await brief.acquire(name, { mode: 'shared' });
    assert.ok(!(await b.revoke(name, { id: earlier, force: true })));
    assert.ok(await b.revoke(name, { id: hit.id, force: true }));
    assert.match(await lossOf(hit), /^(revoked|removed)$/);
    assert.equal(await kept.release(), true);
  },
};
