import pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect } from '../../../src/index.ts';
import * as api from '../../../src/stores/sql/postgres/index.ts';
import { postgresDialect } from '../../../src/stores/sql/postgres/postgres-dialect.ts';
import { makeCertificate } from '../../support/certificate.ts';
import { PASSWORD, startPgBouncer, startPostgres } from '../../support/postgres.ts';
import { until } from '../../support/until.ts';
import { describeGuards } from './guard-cases.ts';
import { describeServer, type ServerSite } from './server-cases.ts';
import { range, stage } from './site.ts';
import { describeTable } from './table-cases.ts';

let site: ServerSite;
let shared: pg.Pool;

beforeAll(async () => {
  const tls = await makeCertificate();
  const server = await startPostgres({ tls, args: ['-N', '200'] });
  const pool = (max) => new pg.Pool({ connectionString: server.url, max });
  shared = pool(20);
  site = {
    server,
    api,
    url: server.url,
    certFile: tls.certFile,
    query: async (sql) => (await shared.query(sql)).rows,
    dialect: (table, context) => postgresDialect(shared, table, context),
    store: api.postgresStore,
    schema: api.postgresSchema,
    pool,
    take: (from) => from.connect(),
    createUser: (name, password) => `CREATE USER ${name} PASSWORD '${password}'`,
  };
});
afterAll(async () => {
  await shared?.end();
  await site?.server.stop();
});

describeTable(() => site);
describeGuards(() => site);

describe.concurrent('PostgreSQL', () => {
  /** An instance that is listening, and whose reads can be made to hang, so that only a notice can reach it. */
  async function deafened(open) {
    const state = { deaf: false, push: undefined };
    const locks = open(({ read, push }) => {
      state.push = push;
      return { read: (...args) => (state.deaf ? new Promise(() => {}) : read(...args)) };
    });
    await locks.withLock('warm', () => {});
    await until(() => state.push.live);
    return { locks, state };
  }

  test('grants and revocations arrive by NOTIFY, singly and in batches', async ({ onTestFinished }) => {
    const { open } = stage(site, onTestFinished);
    const [holder, { locks, state }] = [open(), await deafened(open)];
    const held = await Promise.all(['a', 'b', 'c'].map((name) => holder.acquire(name)));
    const waits = held.map(({ name }) => locks.acquire(name));
    for (const { name } of held) await until(async () => (await locks.inspect(name)).waiters.length === 1);
    state.deaf = true;
    await held[0].release();
    await Promise.all([held[1].release(), held[2].release()]);
    const [granted] = await Promise.all(waits);
    await holder.revoke('a');
    await until(() => granted.signal.aborted);
    expect(granted.signal.reason).toMatchObject({ reason: 'revoked' });
    state.deaf = false;
  });

  test('a holder is sent its row when another queues, which saves its release a read', async ({ onTestFinished }) => {
    const { open } = stage(site, onTestFinished);
    const { locks, state } = await deafened(open);
    const lock = await locks.acquire('x');
    const rows = [];
    state.push.listen((row) => rows.push(row));
    const next = open().acquire('x');
    await until(() => rows.length > 0);
    expect(JSON.parse(rows[0].state)).toHaveLength(2);
    await lock.release();
    await next;
  });

  test('more grants than one notice can carry all arrive', async ({ onTestFinished }) => {
    const { open } = stage(site, onTestFinished);
    const [writer, { locks }] = [await open().acquire('x'), await deafened(open)];
    const readers = range(400).map((index) => locks.acquire('x', { mode: 'shared', id: `r${index}` }));
    await until(async () => (await locks.inspect('x')).waiters.length === 400);
    expect(await writer.release()).toBe(true);
    expect(await Promise.all(readers)).toHaveLength(400);
  });

  test('PgBouncer is recognised, and its refusals are final', async ({ onTestFinished }) => {
    const bouncer = await startPgBouncer(site.server.port);
    onTestFinished(bouncer.stop);
    const locks = await connect(bouncer.url);
    expect(await locks.diagnose()).toContainEqual({ topic: 'topology', detail: expect.stringContaining('pooler') });
    await locks.close();
    await expect(connect(bouncer.url.replace(PASSWORD, 'wrong'), { ttlMs: 600_000 })).rejects.toThrow(/authentication/);
  });

  test('statements are prepared only on direct connections of our own', async ({ onTestFinished }) => {
    const bouncer = await startPgBouncer(site.server.port);
    onTestFinished(bouncer.stop);
    async function leftBehind(url, own) {
      const pool = new pg.Pool({ connectionString: url, max: 1 });
      const dialect = postgresDialect(pool, 'prepared', { ttlMs: 30_000 }, own ? () => {} : undefined);
      await dialect.create();
      for (const _use of range(8)) await dialect.read('name', ['a']);
      const { rows } = await pool.query(`SELECT count(*)::int AS statements, current_setting('enable_seqscan') AS scans
        FROM pg_prepared_statements`);
      await pool.end();
      return rows[0];
    }
    expect(await leftBehind(site.url, true)).toEqual({ statements: 1, scans: 'off' });
    expect(await leftBehind(site.url, false)).toEqual({ statements: 0, scans: 'on' });
    expect(await leftBehind(bouncer.url, true)).toEqual({ statements: 0, scans: 'on' });
  });

  test('a Unix socket can be named', async () => {
    const { folder, port } = site.server;
    await using locks = await connect(`postgresql://admin:${PASSWORD}@127.0.0.1:${port}/postgres?host=${folder}`);
    expect(await locks.withLock('socket', () => 'in')).toBe('in');
  });

  test('withRowLocks gives the work the usual statement timeout, with rows or without', async () => {
    await site.query('CREATE TABLE timed (id integer); INSERT INTO timed VALUES (1)');
    const pool = new pg.Pool({ connectionString: site.url, options: '-c statement_timeout=7s' });
    const show = async (_rows, transaction) => (await transaction.query('SHOW statement_timeout')).rows;
    for (const id of [1, 2, []]) {
      expect(await api.withRowLocks(pool, { table: 'timed', where: { id } }, show)).toEqual([
        { statement_timeout: '7s' },
      ]);
    }
    await pool.end();
  });

  test('fence needs a transaction on a pg that cannot tell whether it is in one', async () => {
    await site.query(api.postgresSchema({ table: 'older' }));
    const client = Object.assign(await shared.connect(), { getTransactionStatus: undefined });
    const fencing = api.fence(client, { name: 'x', token: 1 }, { table: 'older' });
    await expect(fencing.finally(() => client.release(true))).rejects.toThrow(/inside a transaction/);
  });

  test('withRowLocks does not report a commit that was a rollback', async () => {
    await site.query('CREATE TABLE swallowed (id integer)');
    const work = (_rows, transaction) => transaction.query('SELECT 1 / 0').catch(() => {});
    await expect(api.withRowLocks(shared, { table: 'swallowed', where: { id: 1 } }, work)).rejects.toThrow(
      /Nothing was committed/,
    );
  });
});

describeServer(() => site);
