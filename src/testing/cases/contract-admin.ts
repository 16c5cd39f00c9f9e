import assert from 'node:assert/strict';
import type { Run } from '../../store.ts';
import { assertRising, type Cases, type ContractTrial, LONG_MS } from '../trial.ts';
import { eventually } from '../wait.ts';

export const contractAdmin: Cases<ContractTrial> = {
  async 'a revoked claim holds on, but is not extended'({ p, q, name }) {
    const claim = await p.expect('held', name);
    const [shown] = (await q.link.inspect(name, 10)).holders;
    assert.ok(shown);
    assert.deepEqual([shown.id, shown.ownId], [p.link.idOf?.(claim) ?? claim.nonce, false]);
    for (let repeat = 0; repeat < 2; repeat++) assert.equal(await q.link.revoke(name, shown, false), true);
    await eventually(async () => (await p.renew(claim)) === 'revoked');
    await q.expect('busy', name, { wait: false });
    assert.equal(await p.link.release(claim), false);
  },

  async 'a late revoke does not hit the next claim with that id'({ p, q, name }) {
    const first = await p.expect('held', name, { id: 'same' });
    const [shown] = (await q.link.inspect(name, 10)).holders;
    assert.ok(shown?.ownId);
    await p.link.release(first);
    const second = await p.expect('held', name, { id: 'same' });
    for (const force of [false, true]) assert.equal(await q.link.revoke(name, shown, force), false);
    assert.equal(await p.renew(second), 'held');
  },

  async 'detach and resume are safe to repeat'({ p, q, name, lacks }) {
    if (lacks.includes('hand-over')) return assert.equal(p.link.resume, undefined);
    const old = await p.expect('held', name, { id: 'job', turns: 1_000 });
    const [claim, rival] = [q.claim(name, { id: 'job' }), q.claim(name, { id: 'job' })];
    assert.equal((await q.link.resume?.(q.claim(name, { id: 'job' }), old.nonce))?.state, 'gone');
    for (let repeat = 0; repeat < 2; repeat++) assert.equal(await p.link.detach?.(old), true);
    for (let repeat = 0; repeat < 2; repeat++) {
      const answer = await q.link.resume?.(claim, old.nonce);
      assert.equal(answer && q.accept(claim, answer).state, 'held');
    }
    assertRising([old.token + 999, claim.token]);
    assert.equal(await p.link.detach?.(old), false);
    assert.equal((await q.link.resume?.(rival, old.nonce))?.state, 'gone');
    await p.link.release(old);
    assert.equal(await q.renew(claim), 'held');
  },

  async 'recall gives the record with the largest token'({ p, q, name }) {
    const token = Number.MAX_SAFE_INTEGER - 1;
    assert.equal(await q.link.recall(name), undefined);
    for (const each of [token - 1, token, token]) await p.link.record(name, each, LONG_MS, LONG_MS);
    await p.link.record(name, token - 1, 0, LONG_MS);
    assert.deepEqual(await q.link.recall(name), { token, fresh: true });
    assert.deepEqual((await q.link.list(name, undefined)).queues, []);
    await q.expect('held', name, { wait: false });
  },

  async 'a record outlasts its freshness'({ p, q, name, ttlMs }) {
    await p.link.record(name, 7, ttlMs / 2, LONG_MS);
    // One look decides: a store of several nodes may answer the next from one whose freshness ends a moment later.
    let run: Run | undefined;
    await eventually(async () => {
      run = await q.link.recall(name);
      return !run?.fresh;
    });
    assert.deepEqual(run, { token: 7, fresh: false });
  },
};
