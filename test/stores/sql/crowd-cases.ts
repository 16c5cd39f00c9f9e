import { describe, expect, test } from 'vitest';
import { until } from '../../support/until.ts';
import { range, type Site, stage } from './site.ts';

const NAMES = range(40).map((index) => `n:${index}`);

/** Claims on many names, with nonces of one length so that they are renewed together. */
function crowd(probe, state, fields = {}) {
  for (const _serial of range(100)) probe.claim('unused');
  return Promise.all(NAMES.map((name) => probe.expect(state, name, fields)));
}

const renewAll = (probe, claims) => Promise.all(claims.map((claim) => probe.renew(claim)));

/** Puts each batch of writes in `log` before it is sent. */
const logging =
  (log) =>
  ({ swap }) => ({ swap: (writes) => log.push(writes) && swap(writes) });

export function describeCrowds(site: () => Site): void {
  describe.concurrent('claims on many names', () => {
    test('are extended in place, each by its own span, and then still hand over', async ({ onTestFinished }) => {
      const { probe } = stage(site(), onTestFinished);
      const log = [];
      const [holder, waiter] = [probe(logging(log)), probe(logging(log))];
      const held = await crowd(holder, 'held', { id: 'é' });
      const waiting = await crowd(waiter, 'waiting');
      const before = await holder.link.inspect('n:7', 9);
      for (const claim of held) claim.ttlMs = 300_000;
      for (const claim of waiting) Object.assign(claim, { ttlMs: 900_000, queueMs: 120_000 });
      log.length = 0;
      expect(new Set(await renewAll(holder, held))).toEqual(new Set(['held']));
      expect(new Set(await renewAll(waiter, waiting))).toEqual(new Set(['waiting']));
      expect(log).toEqual([]);

      const { now, holders, waiters } = await holder.link.inspect('n:7', 9);
      const minutes = ({ expiresAt }) => Math.round((expiresAt - now) / 60_000);
      expect([...holders, ...waiters].map(minutes)).toEqual([5, 2]);
      expect({ ...holders[0], expiresAt: 0 }).toEqual({ ...before.holders[0], expiresAt: 0 });
      // Both links still have the row as it was before the other's renewal.
      await holder.link.release(held[7]);
      expect(minutes((await holder.link.inspect('n:7', 9)).holders[0])).toBe(2);
      await waiter.granted(waiting[7]);
    });

    test('are not extended once revoked, removed or lapsed, and never shortened', async ({ onTestFinished }) => {
      const { probe } = stage(site(), onTestFinished);
      const [holder, other] = [probe(), probe()];
      const held = await crowd(holder, 'held');
      held.push(
        await holder.expect('held', 'long', { ttlMs: 600_000 }),
        await holder.expect('held', 'brief', { ttlMs: 1 }),
      );
      for (const claim of held) claim.ttlMs = 90_000;
      await other.link.revoke('n:0', held[0], false);
      await other.link.revoke('n:1', held[1], true);
      await holder.expect('held', 'n:1');
      await until(async () => (await other.link.list('brief', undefined)).queues.length === 0);
      expect(await renewAll(holder, held)).toEqual(['revoked', 'gone', ...Array(39).fill('held'), 'gone']);
      const { now, holders } = await other.link.inspect('long', 1);
      expect(holders[0].expiresAt - now).toBeGreaterThan(500_000);
    });

    test.for(['first', 'second'])(
      'get past a dead holder that is %s in their queues',
      async (place, { onTestFinished }) => {
        const { probe, table } = stage(site(), onTestFinished);
        const [alive, dead, waiter] = [probe(), probe(), probe()];
        const limit = place === 'first' ? 1 : 2;
        if (place === 'second') await crowd(alive, 'held', { limit });
        await Promise.all(NAMES.map((name) => dead.expect('held', name, { limit })));
        const waiting = await crowd(waiter, 'waiting', { limit });
        for (const name of NAMES) {
          const { expiresAt, nonce } = (await alive.link.inspect(name, 9)).holders.at(-1);
          const lapsed = `replace(state, '${expiresAt},"${nonce}"', '${expiresAt - 600_000},"${nonce}"')`;
          await site().query(`UPDATE ${table} SET version = version + 1, state = ${lapsed} WHERE name = 'q:${name}'`);
        }
        expect(new Set(await renewAll(waiter, waiting))).toEqual(new Set(['held']));
      },
    );
  });

  describe.concurrent('many waiters with their own ids on one name', () => {
    test.for([1, 3])('keep its row short, and are served in order (limit %i)', async (limit, { onTestFinished }) => {
      const { open } = stage(site(), onTestFinished);
      const log = [];
      const locks = open(logging(log));
      const first = await locks.acquire('x');
      const served = [];
      const leaving = new AbortController();
      const calls = range(150).map((index) => {
        const signal = index % 3 ? undefined : leaving.signal;
        return locks.withLock('x', { id: `w${index}`, limit, signal }, () => served.push(index)).catch(() => {});
      });
      await locks.inspect('x');
      leaving.abort();
      await Promise.all([first.release(), ...calls]);
      expect(served).toEqual(range(150).filter((index) => index % 3));
      expect(Math.max(...log.flat().map(({ state }) => JSON.parse(state || '[]').length))).toBeLessThan(40);
      expect(await locks.inspect('x')).toMatchObject({ holders: [], waiters: [] });
    });

    test('keep their places among the waiters of other processes', async ({ onTestFinished }) => {
      const { open } = stage(site(), onTestFinished);
      const [busy, other] = [open(), open()];
      const first = await other.acquire('x');
      const [queued, served, calls] = [[], [], []];
      for (const locks of [busy, other, busy, other]) {
        for (const _index of range(locks === busy ? 40 : 1)) {
          const id = `w${queued.length}`;
          queued.push(id);
          calls.push(locks.withLock('x', { id }, () => served.push(id)));
        }
        // A link's idea of the database's clock may be a little ahead.
        const { now } = await locks.inspect('x');
        await until(async () => (await locks.inspect('x')).now > now + 60);
      }
      await Promise.all([first.release(), ...calls]);
      expect(served).toEqual(queued);
    });

    test('get no more time than the row will give, when a write arrives late', async ({ onTestFinished }) => {
      let late: (() => Promise<unknown>) | undefined;
      let delays = false;
      const link = stage(site(), onTestFinished).probe(({ swap }) => ({
        async swap(writes) {
          if (!delays) return swap(writes);
          late = () => swap(writes);
          throw new Error('no reply');
        },
      }));
      await link.expect('held', 'x');
      const claims = await Promise.all(range(33).map(() => link.expect('waiting', 'x')));
      delays = true;
      await expect(link.link.release(claims[0])).rejects.toThrow('no reply');
      delays = false;
      claims[32].queueMs = 600_000;
      expect(await link.renew(claims[32])).toBe('waiting');
      await late();
      await link.link.release(claims[0]);
      const { now, waiters } = await link.link.inspect('x', 99);
      expect(waiters.at(-1).nonce).toBe(claims[32].nonce);
      expect(waiters.at(-1).expiresAt - now).toBeGreaterThan(500_000);
    });
  });
}
