import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect } from '../../../src/index.ts';
import { until } from '../../support/until.ts';
import { startSeller } from './seller.ts';
import type { ServerSite } from './server-cases.ts';
import { range } from './site.ts';

export function describeGuards(site: () => ServerSite): void {
  describe.concurrent('guards', () => {
    let pool: ReturnType<ServerSite['pool']>;
    let api: ServerSite['api'];
    let rows = 0;
    beforeAll(async () => {
      api = site().api;
      pool = site().pool(8);
      await site().query(
        'CREATE TABLE stock (id integer PRIMARY KEY, note text, cars integer, cash decimal(9, 2), version integer)',
      );
    });
    afterAll(() => pool.end());

    async function row(cars) {
      const id = ++rows;
      await site().query(`INSERT INTO stock VALUES (${id}, '', ${cars}, 0.1, 0)`);
      const read = async () => (await site().query(`SELECT * FROM stock WHERE id = ${id}`))[0];
      return { id, target: { table: 'stock', where: { id } }, read };
    }
    const setCars = (db, id, cars) => db.query(`UPDATE stock SET cars = ${cars} WHERE id = ${id}`);

    test('withRowLocks loses no update, whatever the order of the rows', async () => {
      const [from, to] = [await row(20), await row(0)];
      const move = (index) => {
        const id = index % 2 ? [from.id, to.id] : [to.id, from.id];
        return api.withRowLocks(pool, { table: 'stock', where: { id } }, async ([first, second], transaction) => {
          await setCars(transaction, first.id, first.cars - 1);
          await setCars(transaction, second.id, second.cars + 1);
        });
      };
      await Promise.all(range(20).map(move));
      expect([(await from.read()).cars, (await to.read()).cars]).toEqual([0, 20]);
      expect(await api.withRowLocks(pool, { table: 'stock', where: { id: [] } }, (found) => found)).toEqual([]);
    });

    test('withRowLocks rolls back when the work throws', async () => {
      const { id, target, read } = await row(1);
      const failure = new Error('no sale');
      const work = (_rows, transaction) => setCars(transaction, id, 0).then(() => Promise.reject(failure));
      await expect(api.withRowLocks(pool, target, work)).rejects.toBe(failure);
      expect((await read()).cars).toBe(1);
    });

    test('withRowLocks limits its wait, but not the work', async () => {
      const [taken, free] = [await row(1), await row(1)];
      let late: Promise<unknown>;
      await api.withRowLocks(pool, taken.target, async () => {
        for (const waitMs of [0, 150]) {
          const startedAt = performance.now();
          await expect(api.withRowLocks(pool, { ...taken.target, waitMs }, () => {})).rejects.toMatchObject({
            code: 'LOCK_TIMEOUT',
          });
          expect(performance.now() - startedAt).toBeGreaterThan(waitMs - 2);
        }
        late = api.withRowLocks(pool, { ...free.target, waitMs: 1000 }, (_rows, transaction) =>
          setCars(transaction, taken.id, 7),
        );
        await sleep(1300);
      });
      await late;
      expect((await taken.read()).cars).toBe(7);
    });

    test('updateVersioned loses no update, and stores text as text', async () => {
      const { target, read } = await row(0);
      const note = "'); DROP TABLE stock; -- \\ ? $1";
      const add = () =>
        api.updateVersioned(pool, { ...target, attempts: 100 }, ({ cars }) => ({ cars: cars + 1, note }));
      const written = await Promise.all(range(12).map(add));
      expect(new Set(written.map(({ version }) => version)).size).toBe(12);
      expect(await read()).toMatchObject({ cars: 12, version: 12, note });
    });

    test('updateVersioned gives up after its attempts, and may decline', async () => {
      const { id, target, read } = await row(5);
      let calls = 0;
      const overtaken = async () => {
        await site().query(`UPDATE stock SET version = ${++calls} WHERE id = ${id}`);
        return { cars: 0 };
      };
      await expect(api.updateVersioned(pool, { ...target, attempts: 3 }, overtaken)).rejects.toBeInstanceOf(
        api.VersionConflictError,
      );
      expect(await api.updateVersioned(pool, target, () => undefined)).toBeUndefined();
      expect(await api.updateVersioned(pool, { table: 'stock', where: { id: -1 } }, overtaken)).toBeUndefined();
      expect(await read()).toMatchObject({ cars: 5, version: 3 });
    });

    test('addWithin stops exactly at its bound', async () => {
      const { target, read } = await row(10);
      const sold = await Promise.all(
        range(30).map(() => api.addWithin(pool, { ...target, column: 'cars', amount: -1, min: 0 })),
      );
      expect(sold.filter(Boolean)).toHaveLength(10);
      const pay = () => api.addWithin(pool, { ...target, column: 'cash', amount: 0.2, max: '0.3' });
      expect([await pay(), await pay()]).toEqual([true, false]);
      expect(await read()).toMatchObject({ cars: 0, cash: '0.30' });
    });

    test('identifiers are quoted, and a missing value is refused', async () => {
      const { target, read } = await row(1);
      const change = { ...target, column: 'cars', amount: 1, max: 9 };
      await expect(api.addWithin(pool, { ...change, where: { '1 = 1 OR "`id': 0 } })).rejects.toThrow(/column/i);
      for (const where of [{}, { id: undefined }, { id: null }, { id: { id: 1 } }, { id: [1] }]) {
        await expect(api.addWithin(pool, { ...change, where })).rejects.toThrow(TypeError);
      }
      await expect(api.addWithin(pool, { ...change, max: undefined })).rejects.toThrow(/needs a min/);
      await expect(api.addWithin({}, change)).rejects.toThrow(/db must be/);
      expect((await read()).cars).toBe(1);
    });

    test('fence needs a transaction and the table', async () => {
      await (await connect(site().url)).close();
      const lock = { name: 'bare', token: 1 };
      const connection = await site().take(pool);
      await expect(api.fence(pool, lock)).rejects.toThrow(/transaction must be/);
      await expect(api.fence(connection, lock)).rejects.toThrow(/inside a transaction/);
      await connection.query('BEGIN');
      await expect(api.fence(connection, lock, { table: 'absent' })).rejects.toThrow(
        site().schema({ table: 'absent' }),
      );
      await connection.query('ROLLBACK');
      connection.release();
    });

    test('fence passes a token as large as any before it, and no smaller one', async () => {
      await site().query(site().schema({ table: 'fences' }));
      const connection = await site().take(pool);
      const outcomes = [];
      for (const token of [5, 5, 5, 4, 6, 5, 6]) {
        await connection.query('BEGIN');
        const fencing = api.fence(connection, { name: 'x', token }, { table: 'fences' });
        outcomes.push(
          await fencing.then(
            () => token,
            ({ reason }) => reason,
          ),
        );
        await connection.query('COMMIT');
      }
      connection.release();
      expect(outcomes).toEqual([5, 5, 5, 'superseded', 6, 'superseded', 6]);
    });

    /** Each holder adds one. The first is frozen at `freezeAt` until the second is done, or is waiting at the fence. */
    async function frozenHolder(fenced: boolean, freezeAt: string, onTestFinished) {
      const { id, read } = await row(0);
      const [first, second] = await Promise.all([1, 2].map(() => startSeller(site().url, { id, fenced })));
      onTestFinished(() => Promise.all([first.kill(), second.kill()]));
      const firstSale = first.sell(freezeAt);
      await Promise.race([first.event('frozen'), firstSale]);
      const secondSale = second.sell();
      await second.event('acquired');
      await (fenced && freezeAt === 'write' ? Promise.race([secondSale, sleep(500)]) : secondSale);
      await until(() => {
        first.thaw();
        return first.events.some(({ type }) => type === 'thawed');
      });
      return { sales: await Promise.all([firstSale, secondSale]), cars: (await read()).cars };
    }

    test('a holder frozen between its read and its write corrupts the row without fence', async ({
      onTestFinished,
    }) => {
      expect(await frozenHolder(false, 'write', onTestFinished)).toEqual({ sales: ['sold', 'sold'], cars: 1 });
    });

    test('with fence, the next holder waits for its transaction', async ({ onTestFinished }) => {
      expect(await frozenHolder(true, 'write', onTestFinished)).toEqual({ sales: ['sold', 'sold'], cars: 2 });
    });

    test('with fence, a holder frozen before its transaction is refused', async ({ onTestFinished }) => {
      expect(await frozenHolder(true, 'fence', onTestFinished)).toEqual({ sales: ['superseded', 'sold'], cars: 1 });
    });
  });
}
