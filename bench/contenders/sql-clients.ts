import { DatabaseSync } from '@photostructure/sqlite';
import mysql from 'mysql2/promise';
import pg from 'pg';
import { kept } from '../worker/kept.ts';

/** Ten connections is the default of both drivers. `user` tells apart pools that must not be shared. */
export function postgresPool(url: string, user: string, max = 10): Promise<pg.Pool> {
  return kept(
    `${user} ${max} ${url}`,
    () => new pg.Pool({ connectionString: url, max, idleTimeoutMillis: 0 }).on('error', () => {}),
    (pool) => pool.end(),
  );
}

export function mysqlPool(url: string, user: string, connectionLimit = 10): Promise<mysql.Pool> {
  return kept(
    `${user} ${connectionLimit} ${url}`,
    () => mysql.createPool({ uri: url, connectionLimit, trace: false }),
    (pool) => pool.end(),
  );
}

/** With the journal and the durability that a `file:` URL gives ours. */
export function sqliteFile(url: string) {
  function make() {
    const db = new DatabaseSync(url.slice('file:'.length));
    db.exec('PRAGMA busy_timeout = 5000; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
    db.exec('PRAGMA wal_autocheckpoint = 8000');
    return db;
  }
  return kept(`sqlite ${url}`, make, (db) => db.close());
}

/** Runs one statement and gives its rows. Undefined if the URL is not a SQL store's. */
export async function queryOn(url: string): Promise<((sql: string) => Promise<unknown>) | undefined> {
  if (url.startsWith('file:')) {
    const db = await sqliteFile(url);
    return async (sql) => db.prepare(sql).all();
  }
  if (url.startsWith('postgres')) {
    const pool = await postgresPool(url, 'query', 1);
    return async (sql) => (await pool.query(sql)).rows;
  }
  if (!url.startsWith('mysql')) return undefined;
  const pool = await mysqlPool(url, 'query', 1);
  return async (sql) => (await pool.query(sql))[0];
}
