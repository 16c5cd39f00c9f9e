import { createPool, type Pool } from 'mysql2/promise';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect, createLocks } from '../../../src/index.ts';
import * as api from '../../../src/stores/sql/mysql/index.ts';
import { mysqlDialect } from '../../../src/stores/sql/mysql/mysql-dialect.ts';
import { makeCertificate } from '../../support/certificate.ts';
import { PASSWORD, startMysql } from '../../support/mysql.ts';
import { until } from '../../support/until.ts';
import { describeGuards } from './guard-cases.ts';
import { describeServer, type ServerSite } from './server-cases.ts';
import { range, stage } from './site.ts';
import { describeTable } from './table-cases.ts';

let site: ServerSite;
let shared: Pool;

beforeAll(async () => {
  const tls = await makeCertificate();
  const server = await startMysql({ tls });
  const pool = (connectionLimit) => createPool({ uri: server.url, connectionLimit });
  shared = pool(20);
  site = {
    server,
    api,
    url: server.url,
    certFile: tls.certFile,
    query: server.query,
    dialect: (table, context) => mysqlDialect(shared, table, context),
    store: api.mysqlStore,
    schema: api.mysqlSchema,
    pool,
    take: (from) => from.getConnection(),
    // A right to some table lets the user into the database.
    createUser: (name, password) => `CREATE USER ${name} IDENTIFIED BY '${password}';
      CREATE TABLE of_${name} (id integer); GRANT SELECT ON of_${name} TO ${name}`,
  };
});
afterAll(async () => {
  await shared?.end().catch(() => {});
  await site?.server.stop();
});

describeTable(() => site);
describeGuards(() => site);

describe.concurrent('MySQL', () => {
  /** An instance on a pool that runs `setting` on each new connection. */
  function openWith(setting, table, onTestFinished) {
    const pool = site.pool(4);
    const counts = { open: 0 };
    pool.pool.on('connection', (connection) => {
      counts.open++;
      connection.stream.once('close', () => counts.open--);
      connection.query(setting);
    });
    const locks = createLocks(api.mysqlStore(pool, { table }), { ttlMs: 60_000 });
    onTestFinished(() => locks.close({ timeoutMs: 0 }).then(() => pool.end()));
    return { locks, counts };
  }

  test('a lock outlives connections that the server closes for being idle', async ({ onTestFinished }) => {
    const { open, table } = stage(site, onTestFinished);
    const { locks, counts } = openWith('SET wait_timeout = 1', table, onTestFinished);
    const [lock, rival] = [await locks.acquire('x'), open()];
    await until(() => counts.open === 0);
    expect(await rival.tryAcquire('x')).toBeNull();
    const next = rival.withLock('x', () => 'in');
    expect(await lock.release()).toBe(true);
    expect(await next).toBe('in');
    expect((await rival.inspect('x')).holders).toEqual([]);
  });

  test('a pool with autocommit off is refused, and leaves nothing locked', async ({ onTestFinished }) => {
    const { open, table } = stage(site, onTestFinished);
    const rival = open();
    await rival.inspect('x');
    const { locks } = openWith('SET autocommit = 0', table, onTestFinished);
    await expect(locks.acquire('x')).rejects.toMatchObject({ code: 'UNSUPPORTED' });
    expect(await rival.tryAcquire('x')).not.toBeNull();
  });

  test('withRowLocks leaves few statements prepared, however many waits it is given', async () => {
    await site.query('CREATE TABLE varied (id integer PRIMARY KEY)');
    const pool = site.pool(1);
    for (const waitMs of range(30))
      await api.withRowLocks(pool, { table: 'varied', where: { id: 1 }, waitMs }, () => {});
    const [counts] = await pool.query(
      "SHOW SESSION STATUS WHERE Variable_name IN ('Com_stmt_close', 'Com_stmt_prepare')",
    );
    await pool.end();
    expect(counts.map(({ Value }) => Number(Value))).toEqual([22, 30]);
  });

  test('a first login without TLS works when the server may give its key', async () => {
    await site.query("CREATE USER newcomer IDENTIFIED BY 'pw'; GRANT ALL ON app.* TO newcomer");
    const url = site.url.replace(`admin:${PASSWORD}`, 'newcomer:pw');
    await using locks = await connect(`${url}?allowPublicKeyRetrieval=true`);
    expect(await locks.withLock('key', () => 'in')).toBe('in');
  });

  test('a Unix socket can be named, and a database must be', async () => {
    await using locks = await connect(`mariadb://admin:${PASSWORD}@/app?socketPath=${site.server.socket}`);
    expect(await locks.withLock('socket', () => 'in')).toBe('in');
    await expect(connect(site.url.replace('/app', ''))).rejects.toThrow(/must name a database/);
  });
});

describeServer(() => site);
