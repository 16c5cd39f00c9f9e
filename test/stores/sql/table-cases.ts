import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { NONE } from '../../../src/stores/sql/dialect.ts';
import { Table } from '../../../src/stores/sql/table.ts';
import { until } from '../../support/until.ts';
import { describeCrowds } from './crowd-cases.ts';
import { gate, range, type Site, stage } from './site.ts';

const token = (lock) => lock.token;

/** What the SQL store promises beyond the contract, on any database. */
export function describeTable(site: () => Site): void {
  describeCrowds(site);

  describe.concurrent('the lock table', () => {
    test.for(['alone', 'together'])('writes sent %s replace only what they may', async (how, { onTestFinished }) => {
      const staged = stage(site(), onTestFinished);
      const table = new Table(await staged.dialect());
      const cases = [
        { row: "10, 'old', 0, 0", base: 10, floor: NONE, wins: true },
        { row: "11, 'old', 0, 0", base: 10, floor: NONE, wins: false },
        { row: "11, '', 0, 0", base: 10, floor: NONE, wins: false },
        { row: undefined, base: 60, floor: NONE, wins: false },
        { row: "60, '', 0, 0", base: 10, floor: 60, wins: true },
        { row: "61, '', 0, 0", base: 10, floor: 60, wins: false },
        { row: "11, '', 0, 5", base: 10, floor: 60, wins: false },
        { row: "11, 'old', 0, 0", base: 10, floor: 60, wins: false },
        { row: "11, 'old', 0, 0", base: NONE, floor: 60, wins: false },
        { row: "61, '', 0, 0", base: NONE, floor: 60, wins: false },
        { row: undefined, base: NONE, floor: 50, wins: true },
        { row: undefined, base: NONE, floor: 49, wins: false },
      ].map((each, index) => ({ ...each, key: `q:${index}`, version: 70, state: 'new', expiresAt: 0, notices: [] }));
      const rows = cases.filter(({ row }) => row).map(({ key, row }) => `('${key}', ${row})`);
      await site().query(`UPDATE ${staged.table} SET version = 50`);
      await site().query(`INSERT INTO ${staged.table} VALUES ${rows}`);
      for (const batch of how === 'alone' ? cases.map((each) => [each]) : [cases]) {
        const { byKey } = await table.write([...batch]);
        const { rows: after } = await table.read(batch.map(({ key }) => key));
        for (const { key, wins } of batch) {
          expect([key, byKey.get(key), after.get(key)?.state === 'new']).toEqual([key, wins ? 'won' : 'lost', wins]);
        }
      }
    });

    test('a client that paused before its insert gets a token above all given meanwhile', async ({
      onTestFinished,
    }) => {
      const { open, keys } = stage(site(), onTestFinished);
      const pause = gate();
      pause.shut();
      const late = open(({ swap }) => ({ swap: pause.before(swap) })).withLock('x', token);
      await until(() => pause.reached);
      await sleep(5);
      const other = open();
      const earlier = await other.withLock('x', token);
      await until(async () => (await keys()).length === 1);
      pause.open();
      expect(await late).toBeGreaterThan(earlier);
    });

    test('a paused write cannot replace a row that was deleted and made again', async ({ onTestFinished }) => {
      const { open, keys } = stage(site(), onTestFinished);
      const pause = gate();
      const [slow, other] = [open(({ swap }) => ({ swap: pause.before(swap) })), open()];
      const first = await slow.acquire('x');
      pause.shut();
      const extended = first.extend(60_000).catch((error) => error);
      await until(() => pause.reached);
      await other.revoke('x', { force: true });
      await until(async () => (await keys()).length === 1);
      const second = await other.acquire('x');
      pause.open();
      expect(await extended).toMatchObject({ code: 'LOCK_LOST' });
      expect((await other.inspect('x')).holders.map(token)).toEqual([second.token]);
    });

    test('tokens rise, past a reserved range, when the clock steps back', async ({ onTestFinished }) => {
      const { open, keys } = stage(site(), onTestFinished);
      const locks = open();
      const first = await locks.withLock('x', token);
      const behind = open(({ now }) => ({ now: `(${now} - 3600000)` }));
      const turns = await Promise.all(range(100).map(() => behind.withLock('x', token)));
      expect(Math.min(...turns)).toBeGreaterThan(first);
      const onRow = await behind.withLock('x', token);
      expect(onRow).toBeGreaterThan(Math.max(...turns));
      await until(async () => (await keys()).length === 1);
      expect(await behind.withLock('x', token)).toBeGreaterThan(onRow);
    });

    test('idle names, lapsed claims and old runs leave nothing behind', async ({ onTestFinished }) => {
      const { open, keys, table } = stage(site(), onTestFinished);
      const locks = open();
      await locks.acquire('kept');
      await locks.once('recent', { keepMs: 60_000 }, () => {});
      await site().query(`INSERT INTO ${table} VALUES ('q:dead', 1, '[]', 1, 0), ('r:old', 1, '[1,1]', 1, 0)`);
      await Promise.all(range(1200).map((index) => locks.withLock(`idle:${index}`, () => {})));
      await until(async () => (await keys()).length === 3);
      expect(await keys()).toEqual(['mark', 'q:kept', 'r:recent']);
    });

    test('a process that is too short-lived for the timer sweeps as it closes', async ({ onTestFinished }) => {
      const { open, keys, table } = stage(site(), onTestFinished);
      await open().inspect('x');
      await site().query(`INSERT INTO ${table} VALUES ('q:dead', 1, '', 1, 0)`);
      await until(async () => {
        const locks = open();
        await locks.withLock('x', () => {});
        await locks.close();
        return !(await keys()).includes('q:dead');
      });
    });

    test('instances that start together all find the table', async ({ onTestFinished }) => {
      const { open } = stage(site(), onTestFinished);
      const tokens = await Promise.all(range(8).map(() => open().withLock('x', token)));
      expect(new Set(tokens).size).toBe(8);
    });

    test('many names share a commit, and are listed page by page', async ({ onTestFinished }) => {
      let swaps = 0;
      const locks = stage(site(), onTestFinished).open(({ swap }) => ({
        swap(writes) {
          swaps++;
          return swap(writes);
        },
      }));
      await Promise.all(range(2100).map((index) => locks.acquire(`n:${index}`)));
      expect(swaps).toBeLessThan(20);
      const listed = [];
      for await (const { name } of locks.list('n:')) listed.push(name);
      expect(listed.sort()).toEqual(
        range(2100)
          .map((index) => `n:${index}`)
          .sort(),
      );
    });

    test('of batches that overlap, one wins each name', async ({ onTestFinished }) => {
      const { open } = stage(site(), onTestFinished);
      const instances = [open(), open(), open()];
      for (const _round of ['new rows', 'idle rows']) {
        const tries = instances.map((locks, offset) =>
          range(60).map((index) => locks.tryAcquire(`n:${index + offset * 20}`)),
        );
        const won = (await Promise.all(tries.flat())).filter(Boolean);
        expect(won.map(({ name }) => name).sort()).toEqual(
          range(100)
            .map((index) => `n:${index}`)
            .sort(),
        );
        expect(await Promise.all(won.map((lock) => lock.release()))).not.toContain(false);
      }
    });

    test('a distant client is not starved by a near one', async ({ onTestFinished }) => {
      const { open } = stage(site(), onTestFinished);
      const near = open();
      // However fast the machine, the near client tries a whole cycle between each read and its write.
      const overtaken = (write) => async (writes) => {
        await Promise.race([near.withLock('x', { mode: 'shared' }, () => {}), sleep(100)]);
        return write(writes);
      };
      const far = open(({ swap }) => ({ swap: overtaken(swap) }));
      expect(await far.withLock('x', { mode: 'shared', waitMs: 15_000 }, () => 'in')).toBe('in');
    });

    test('a table in a later format is refused', async ({ onTestFinished }) => {
      const { open, table } = stage(site(), onTestFinished);
      await open().inspect('x');
      await site().query(`UPDATE ${table} SET state = '2'`);
      await expect(open().acquire('x')).rejects.toMatchObject({ code: 'UNSUPPORTED' });
    });

    test('a sound database is diagnosed with no remedies', async ({ onTestFinished }) => {
      const findings = await stage(site(), onTestFinished).open().diagnose();
      expect(findings.map(({ topic }) => topic)).toEqual(
        expect.arrayContaining(['version', 'topology', 'permissions']),
      );
      expect(findings.filter(({ remedy }) => remedy)).toEqual([]);
    });
  });
}
