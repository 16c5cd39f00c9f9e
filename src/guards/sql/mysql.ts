import { checkOptions, wrongType } from '../../check.ts';
import {
  type Changed,
  errnoOf,
  execute,
  inTransaction,
  keepFew,
  lenderOf,
  type MysqlConnection,
  type MysqlPool,
  type MysqlPromisePool,
  promisePoolOf,
} from '../../stores/sql/mysql/driver.ts';
import { schemaOf } from '../../stores/sql/mysql/statements.ts';
import { quoteTable, type TableOptions } from '../../stores/sql/table-name.ts';
import { type AddWithinOptions, addWithin as add } from './add-within.ts';
import { type Fenceable, fence as fenceWith, missingTable, NOT_IN_TRANSACTION } from './fence.ts';
import { type LockRowsOptions, lockRows, type RowsWork, type Transaction } from './lock-rows.ts';
import { type Fields, type Lend, lending, type Session } from './session.ts';
import { type Compute, type UpdateVersionedOptions, updateVersioned as update } from './update-versioned.ts';

export { VersionConflictError } from './update-versioned.ts';
export type { AddWithinOptions, Fenceable, LockRowsOptions, MysqlConnection, UpdateVersionedOptions };

/** A lock wait timeout, a deadlock, MariaDB's and MySQL's statement timeouts, and MySQL's NOWAIT. */
const NOT_LOCKED = [1205, 1213, 1969, 3024, 3572];
/** What an upsert counts for a row that it changed. A row that it added and one that it left alone may both count 1. */
const UPDATED = 2;

/** Runs `work` in a transaction with the rows locked `FOR UPDATE`. Commits if it resolves, and rolls back if it throws. */
export async function withRowLocks<Row = Fields, T = unknown>(
  pool: MysqlPool,
  options: LockRowsOptions,
  work: RowsWork<Row, MysqlConnection, T>,
): Promise<T> {
  const promisePool = promisePoolOf(pool);
  if (!promisePool) throw wrongType('pool', 'a pool from mysql2 or mysql2/promise', pool);
  return lockRows(() => transactionOf(promisePool), options, work);
}

/** Reads a row, and writes what `compute` gives unless its version has changed. Resolves to the row as written. */
export async function updateVersioned<Row = Fields>(
  db: MysqlPool | MysqlConnection,
  options: UpdateVersionedOptions,
  compute: Compute<Row>,
): Promise<Row | undefined> {
  return update(lendFrom(db), options, compute);
}

/** Adds to a column in one statement, unless that would take it out of bounds. Resolves to whether it did. */
export async function addWithin(db: MysqlPool | MysqlConnection, options: AddWithinOptions): Promise<boolean> {
  return add(lendFrom(db), options);
}

/** Call it first in a transaction. Rejects with `LockLostError` if a later holder of the name has done so already. */
export async function fence(transaction: MysqlConnection, lock: Fenceable, options: TableOptions = {}): Promise<void> {
  if (!isConnection(transaction)) {
    throw wrongType('transaction', 'a mysql2/promise connection that has begun a transaction', transaction);
  }
  const table = quoteTable('`', checkOptions(options, ['table']).table);
  // A token that passes changes the row even if it has passed before, so that the count of changes can show it.
  const raise = `INSERT INTO ${table} (name, version, state, expires_at) VALUES (?, ?, '', 0)
    ON DUPLICATE KEY UPDATE reserved_until = IF(version = CAST(? AS SIGNED), -1 - reserved_until, reserved_until),
      version = GREATEST(version, CAST(? AS SIGNED))`;
  // A plain read would fix the transaction's snapshot before the fences of its other names were passed.
  const read = `SELECT version FROM ${table} WHERE name = ? FOR UPDATE`;
  await fenceWith(lock, async (key, token) => {
    const raised = await execute<Changed>(transaction, raise, [key, token, token, token]).catch((cause) => {
      throw errnoOf(cause) === 1146 ? missingTable(schemaOf(table), cause) : cause;
    });
    if (!inTransaction(raised)) throw new TypeError(NOT_IN_TRANSACTION);
    if (raised.affectedRows === UPDATED) return token;
    return Number((await execute<Fields[]>(transaction, read, [key]))[0]?.version);
  });
}

/** The promise wrapper of a connection has the callback one as `connection`. */
function isConnection(value: unknown): value is MysqlConnection {
  const wrapper = value as { execute?: unknown; connection?: unknown; promise?: unknown } | undefined;
  return typeof wrapper?.execute === 'function' && wrapper.connection !== undefined && !wrapper.promise;
}

function sessionOf(connection: MysqlConnection): Session {
  return {
    quote: (name) => connection.escapeId(name),
    slot: () => '?',
    select: (sql, values) => execute<Fields[]>(connection, sql, values),
    change: async (sql, values) => (await execute<Changed>(connection, sql, values)).affectedRows,
  };
}

function lendFrom(db: MysqlPool | MysqlConnection): Lend {
  if (isConnection(db)) return (work) => work(sessionOf(db));
  const pool = promisePoolOf(db);
  if (!pool) throw wrongType('db', 'a pool from mysql2, or a pool or connection from mysql2/promise', db);
  return lending(lenderOf(pool), sessionOf);
}

async function transactionOf(pool: MysqlPromisePool): Promise<Transaction<MysqlConnection>> {
  const lender = lenderOf(pool);
  const client = await lender.take();
  return {
    client,
    session: sessionOf(client),
    async begin({ from, lock, values }, waitMs) {
      await client.query('BEGIN');
      // Each server reads its own comment. innodb_lock_wait_timeout counts only whole seconds, and for each row.
      const limit = `/*M! SET STATEMENT max_statement_time = ${waitMs / 1000} FOR */`;
      const sql = `${limit} SELECT /*+ MAX_EXECUTION_TIME(${waitMs}) */ * ${from} ${lock}`;
      try {
        return await execute<Fields[]>(client, sql, values);
      } catch (error) {
        if (NOT_LOCKED.includes(errnoOf(error))) return undefined;
        throw error;
      } finally {
        // The text differs with the wait and the number of rows, and a server keeps only so many statements.
        keepFew(client, sql);
      }
    },
    commit: () => client.query('COMMIT'),
    rollBack: () => client.query('ROLLBACK'),
    release: (broken) => (broken ? lender.discard(client) : lender.giveBack(client)),
  };
}
