import { knexStore } from '@verrou/core/drivers/knex';
import { kyselyStore } from '@verrou/core/drivers/kysely';
import type { LockStore } from '@verrou/core/types';
import knex from 'knex';
import { type Dialect, Kysely, MysqlDialect, PostgresDialect, type SqliteDatabase, SqliteDialect } from 'kysely';
import type { Job, Locker, Site } from '../race/job.ts';
import { kept } from '../worker/kept.ts';
import { mysqlPool, postgresPool, sqliteFile } from './sql-clients.ts';
import { lockerOn } from './verrou.ts';

/** Kysely expects better-sqlite3. This gives it the driver that ours uses, and prepares each statement once. */
async function sqliteDatabase(url: string): Promise<SqliteDatabase> {
  const db = await sqliteFile(url);
  const statements = new Map<string, ReturnType<SqliteDatabase['prepare']>>();
  function prepare(sql: string): ReturnType<SqliteDatabase['prepare']> {
    const statement = db.prepare(sql);
    return {
      reader: sql.startsWith('select'),
      all: (values) => statement.all(...values),
      run: (values) => statement.run(...values),
      iterate: (values) => statement.iterate(...values),
    };
  }
  return {
    close() {},
    prepare: (sql) => statements.get(sql) ?? (statements.set(sql, prepare(sql)).get(sql) as never),
  };
}

async function dialectOf({ kind, url }: Site): Promise<Dialect> {
  if (kind === 'postgres') return new PostgresDialect({ pool: await postgresPool(url, 'kysely') });
  if (kind === 'mysql') return new MysqlDialect({ pool: (await mysqlPool(url, 'kysely')).pool as never });
  return new SqliteDialect({ database: await sqliteDatabase(url) });
}

async function storeOf({ site, setting }: Job): Promise<LockStore> {
  // The table is made with the servers, as processes that create it at the same moment make PostgreSQL fail one.
  const autoCreateTable = false;
  if (setting.client === 'kysely') {
    return kyselyStore({ connection: new Kysely({ dialect: await dialectOf(site) }), autoCreateTable }).factory();
  }
  const connection = await kept(
    `knex ${site.url}`,
    () => knex({ client: site.kind === 'mysql' ? 'mysql2' : 'pg', connection: site.url, pool: { min: 10, max: 10 } }),
    (each) => each.destroy(),
  );
  return knexStore({ connection, autoCreateTable }).factory();
}

export async function open(job: Job): Promise<Locker> {
  return lockerOn(await storeOf(job), job);
}
