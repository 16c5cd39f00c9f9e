import type mysql from 'mysql2/promise';
import type pg from 'pg';
import type { Site } from '../race/job.ts';
import { mysqlPool, postgresPool } from './sql-clients.ts';

interface Reply {
  /** Of the `stock` table. */
  rows: [{ n: number; version: number }];
  changed: boolean;
}

async function runOnPostgres(db: unknown, sql: string, values: unknown[]): Promise<Reply> {
  let slot = 0;
  const { rows, rowCount } = await (db as pg.Pool).query(
    sql.replaceAll('?', () => `$${++slot}`),
    values,
  );
  return { rows: rows as never, changed: rowCount === 1 };
}

async function runOnMysql(db: unknown, sql: string, values: unknown[]): Promise<Reply> {
  const [result] = await (db as mysql.Pool).execute<mysql.ResultSetHeader>(sql, values as number[]);
  return { rows: result as never, changed: result.affectedRows === 1 };
}

/** A pool of either driver. `run` takes the pool or one of its connections, and SQL with `?` for each value. */
export async function sqlDriver({ kind, url }: Site) {
  const pool = await (kind === 'postgres' ? postgresPool : mysqlPool)(url, 'guards');
  async function transaction(work: (client: unknown) => Promise<unknown>): Promise<void> {
    const client: { query(sql: string): Promise<unknown>; release(): void } =
      'getConnection' in pool ? await pool.getConnection() : await pool.connect();
    await client.query('BEGIN');
    await work(client);
    await client.query('COMMIT');
    client.release();
  }
  return { pool, transaction, run: kind === 'postgres' ? runOnPostgres : runOnMysql };
}
