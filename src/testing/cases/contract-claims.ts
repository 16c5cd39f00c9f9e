import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { assertRising, type Cases, type ContractTrial, LONG_MS } from '../trial.ts';

const noWait = { wait: false };

export const contractClaims: Cases<ContractTrial> = {
  async 'acquire is safe to repeat, also while the first attempt is under way'({ p, q, name }) {
    await q.link.release(await q.expect('held', name));
    const claim = p.claim(name, { limit: 2 });
    const answers = await Promise.all([p.link.acquire(claim), p.link.acquire(claim)]);
    for (const answer of [...answers, await p.link.acquire(claim)]) assert.equal(p.accept(claim, answer).state, 'held');
    await q.expect('held', name, { limit: 2 });
  },

  async 'a repeated acquire does not queue twice'({ p, q, name }) {
    const holder = await p.expect('held', name);
    const waiter = await q.expect('waiting', name);
    assert.equal((await q.link.acquire(waiter)).state, 'waiting');
    await q.link.release(waiter);
    await p.link.release(holder);
    await p.expect('held', name, noWait);
  },

  async 'a repeated release does not free the next claim with that id'({ p, q, name }) {
    const first = await p.expect('held', name, { id: 'same' });
    assert.equal(await p.link.release(first), true);
    const second = await p.expect('held', name, { id: 'same' });
    await p.link.release(first);
    assert.deepEqual([await p.renew(first), await p.renew(second)], ['gone', 'held']);
    await q.expect('busy', name, noWait);
  },

  async 'steps on one name take effect in the order of the calls'({ p, name }) {
    await p.link.release(await p.expect('held', name));
    const [first, second] = [p.claim(name), p.claim(name, noWait)];
    const steps = [p.link.acquire(first), p.link.release(first), p.link.acquire(second)] as const;
    assert.equal((await Promise.all(steps))[2].state, 'held');
  },

  async 'a grant reserves a token for each turn'({ p, q, name }) {
    // More turns than microseconds will pass, so that a clock alone cannot keep the promise.
    const turns = 1_000_000;
    const first = await p.expect('held', name, { turns });
    const second = await q.expect('waiting', name, { turns });
    await p.link.release(first);
    await q.granted(second);
    await q.link.release(second);
    const third = await p.expect('held', name);
    assertRising([first.token + turns - 1, second.token]);
    assertRising([second.token + turns - 1, third.token]);
  },

  async 'no step shortens a claim'({ brief, q, name, ttlMs }) {
    const claim = await brief.expect('held', name, { ttlMs: LONG_MS, queueMs: ttlMs });
    claim.ttlMs = ttlMs;
    await brief.renew(claim);
    await brief.link.acquire(claim);
    await sleep(ttlMs * 1.3);
    await q.expect('busy', name, noWait);
  },

  async 'a claim that is checked but not extended lapses, and is then gone'({ brief: p, q, name, ttlMs }) {
    const began = performance.now();
    const claim = await p.expect('held', name, { fixed: true });
    const waiter = await q.expect('waiting', name);
    while ((await p.renew(claim, false)) === 'held') {
      assert.ok(performance.now() - began < ttlMs + 4_000, 'a check extended the claim');
      await sleep(ttlMs / 5);
    }
    await q.granted(waiter);
    assert.ok(performance.now() - began > ttlMs * 0.9, 'it lapsed early');
    assert.equal(await p.renew(claim), 'gone');
    await p.link.release(claim);
    assert.equal(await q.renew(waiter), 'held');
  },

  async 'silent waiters lapse together'({ p, q, brief, name, ttlMs }) {
    const holder = await p.expect('held', name);
    await Promise.all(
      Array.from({ length: 12 }, () => brief.expect('waiting', name, { ttlMs: LONG_MS, queueMs: ttlMs })),
    );
    const live = await q.expect('waiting', name);
    // A grant does not move a claim's expiry: the first of them holds the name only for what is left of its queueMs.
    await p.link.release(holder);
    await q.granted(live);
  },

  async 'nobody passes a waiter'({ p, q, name, lacks }) {
    const reader = { limit: Infinity };
    const holder = await p.expect('held', name, reader);
    const writer = await q.expect('waiting', name);
    if (!lacks.includes('order')) await p.expect('busy', name, { ...reader, ...noWait });
    await p.link.release(holder);
    if (!lacks.includes('order')) await p.expect('busy', name, noWait);
    await q.granted(writer);
  },
};
