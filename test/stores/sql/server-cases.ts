import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { connect, createLocks } from '../../../src/index.ts';
import { NONE } from '../../../src/stores/sql/dialect.ts';
import { startProxy } from '../../support/proxy.ts';
import { until } from '../../support/until.ts';
import { range, type Site, stage } from './site.ts';

/** A database server, its driver, and the exports of its import path. */
export interface ServerSite extends Site {
  readonly server;
  readonly api;
  readonly certFile: string;
  store(pool, options?): Parameters<typeof createLocks>[0];
  schema(options): string;
  pool(size: number);
  /** A connection from the pool. */
  take(pool);
  createUser(name: string, password: string): string;
}

async function connected(onTestFinished, url, options = {}) {
  const locks = await connect(url, options);
  onTestFinished(() => locks.close({ timeoutMs: 0 }));
  return locks;
}

/** With a ttl this long, only an error that is known to be final can come within the test's time. */
const refusalOf = (url, options = {}) => connect(url, { ttlMs: 600_000, ...options }).catch((error) => error);

export function describeServer(site: () => ServerSite): void {
  const urlAs = (user, password) => site().url.replace(/\/\/.*@/, `//${user}:${password}@`);

  describe.concurrent('the server', () => {
    const insertOf = (key) => ({ key, base: NONE, floor: 50, version: 51, state: 'mine', expiresAt: 0, notices: [] });

    /** Inserts `count` rows while a transaction that has run `change` is about to commit. Gives the states. */
    async function insertBehind(change: (table: string) => string, count: number, onTestFinished) {
      const staged = stage(site(), onTestFinished);
      const [{ table }, dialect] = [staged, await staged.dialect()];
      const pool = site().pool(1);
      const rival = await site().take(pool);
      await rival.query('BEGIN');
      await rival.query(change(table));
      const inserted = dialect.swap(range(count).map((index) => insertOf(`q:${index}`)));
      await Promise.race([inserted, sleep(200)]);
      await rival.query('COMMIT');
      rival.release();
      await Promise.all([inserted, pool.end()]);
      const rows = await site().query(`SELECT state FROM ${table} WHERE name <> 'mark' AND state <> '' ORDER BY name`);
      return rows.map(({ state }) => String(state));
    }

    test.for([1, 2])('an insert of %i sees a mark that rose after it began', async (count, { onTestFinished }) => {
      const raise = (table) => `UPDATE ${table} SET version = 100 WHERE name = 'mark'`;
      expect(await insertBehind(raise, count, onTestFinished)).toEqual([]);
    });

    test.for([1, 2])('an insert of %i spares a row that came after it began', async (count, { onTestFinished }) => {
      const insert = (table) => `INSERT INTO ${table} VALUES ('q:0', 7, 'theirs', 0, 0)`;
      expect(await insertBehind(insert, count, onTestFinished)).toEqual(['theirs', 'mine'].slice(0, count));
    });

    test('a pool of 4 serves 20 holders that each query it', async ({ onTestFinished }) => {
      const pool = site().pool(4);
      const locks = createLocks(site().store(pool, { table: stage(site(), onTestFinished).table }));
      let inside = 0;
      const work = async () => {
        inside++;
        await until(() => inside === 20);
        await pool.query('SELECT 1');
        return 'done';
      };
      expect(await Promise.all(range(20).map((index) => locks.withLock(`n:${index}`, work)))).toEqual(
        Array(20).fill('done'),
      );
      await locks.close();
      // The pool is still the user's, and this would wait for a connection that had not been given back.
      await pool.query('SELECT 1');
      await pool.end();
    });

    test('bad credentials fail at once, and the password is not shown', async () => {
      const error = await refusalOf(urlAs('admin', 'wrong-horse'));
      expect(error).toMatchObject({ code: 'STORE_UNAVAILABLE', message: expect.stringMatching(/password/i) });
      expect(inspect(error, { depth: 9, showHidden: true })).not.toContain('wrong-horse');
      expect((await refusalOf(`${site().url}_nowhere`)).message).toContain('_nowhere');
    });

    test('missing rights show the DDL, and the least grants then suffice', async ({ onTestFinished }) => {
      const { query, schema, createUser } = site();
      await query(createUser('modest', 'pw'));
      const [url, options] = [`${urlAs('modest', 'pw')}?sslrootcert=${site().certFile}`, { table: 'migrated' }];
      expect((await refusalOf(url, options)).message).toContain(schema(options));

      await query(`${schema(options)}; GRANT SELECT, INSERT, UPDATE ON migrated TO modest`);
      const locks = await connected(onTestFinished, url, options);
      expect(await locks.diagnose()).toContainEqual(
        expect.objectContaining({ remedy: expect.stringContaining('DELETE') }),
      );
      await query('GRANT DELETE ON migrated TO modest');
      await Promise.all(['a', 'b'].map((name) => locks.withLock(name, () => {})));
      await until(async () => (await query('SELECT name FROM migrated')).length === 1);
    });

    test('TLS checks the certificate and the name', async ({ onTestFinished }) => {
      const { url, certFile } = site();
      const trusted = `?sslrootcert=${certFile}`;
      const misnamed = url.replace('127.0.0.1', 'localhost') + trusted;
      for (const bad of [`${url}?sslmode=require`, `${url}?ssl=true`, misnamed]) {
        expect(await refusalOf(bad)).toMatchObject({
          code: 'STORE_UNAVAILABLE',
          message: expect.stringMatching(/cert/),
        });
      }
      for (const good of [url + trusted, `${url}?sslmode=no-verify`, `${misnamed}&sslmode=verify-ca`]) {
        expect(await (await connected(onTestFinished, good)).withLock('tls', () => 'in')).toBe('in');
      }
    });

    test('a holder outlives connections that go silent for good', async ({ onTestFinished }) => {
      const { server } = site();
      // Connections keep the way that they were made through, so only those made before the switch fall silent.
      const [front, firewall] = [await startProxy(server.port), await startProxy(server.port)];
      onTestFinished(() => Promise.all([front.stop(), firewall.stop()]));
      front.target = firewall.port;
      const ttlMs = 4000;
      await site().query(site().schema({ table: 'silenced' }));
      const locks = await connected(onTestFinished, server.urlAt(front.port), { ttlMs, table: 'silenced' });
      await Promise.all(range(6).map(() => locks.list('').next()));
      const lock = await locks.acquire('x');
      front.target = server.port;
      firewall.drop();
      await sleep(ttlMs);
      expect(lock.held).toBe(true);
      expect(await lock.release()).toBe(true);
    });

    test.for([
      ['?sslmode=prefer', /sslmode must be/],
      ['?ssl=maybe', /ssl must be/],
      ['?ssl=true&sslmode=disable', /contradicts/],
      ['?table=a;b', /table must be/],
      ['?prefix=x', /Unknown option "prefix"/],
    ])('%s is refused', ([query, message]) => expect(connect(site().url + query)).rejects.toThrow(message));

    test('only a pool is accepted', async () => {
      const pool = site().pool(1);
      const connection = await site().take(pool);
      for (const wrong of [undefined, {}, site().url, connection])
        expect(() => site().store(wrong)).toThrow(/pool must be/);
      connection.release();
      await pool.end();
    });
  });

  describe('a crash', () => {
    test('loses no lock, no place in a queue and no token', async ({ onTestFinished }) => {
      const { url, server } = site();
      const open = () => connected(onTestFinished, url, { ttlMs: 60_000, table: 'crashed' });
      const [holder, waiter] = [await open(), await open()];
      const lock = await holder.acquire('x');
      const next = waiter.acquire('x');
      await until(async () => (await holder.inspect('x')).waiters.length === 1);
      await server.restart();
      expect(await (await open()).inspect('x')).toMatchObject({ holders: [{ token: lock.token }], waiters: [{}] });
      await lock.extend(60_000);
      expect(await lock.release()).toBe(true);
      expect((await next).token).toBeGreaterThan(lock.token);
    });
  });
}
