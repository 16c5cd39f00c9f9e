import { checkOptions, wrongType } from '../../check.ts';
import {
  isPool,
  lenderOf,
  type PostgresClient,
  type PostgresPool,
  type PostgresPoolClient,
} from '../../stores/sql/postgres/driver.ts';
import { schemaOf } from '../../stores/sql/postgres/statements.ts';
import { quoteTable, type TableOptions } from '../../stores/sql/table-name.ts';
import { type AddWithinOptions, addWithin as add } from './add-within.ts';
import { type Fenceable, fence as fenceWith, missingTable, NOT_IN_TRANSACTION } from './fence.ts';
import { type LockRowsOptions, lockRows, type RowsWork, type Transaction } from './lock-rows.ts';
import { type Fields, type Lend, lending, type Session } from './session.ts';
import { type Compute, type UpdateVersionedOptions, updateVersioned as update } from './update-versioned.ts';

export { VersionConflictError } from './update-versioned.ts';
export type { AddWithinOptions, Fenceable, LockRowsOptions, PostgresClient, UpdateVersionedOptions };

/** A statement timeout, a lock that was not available, and a deadlock. */
const NOT_LOCKED = ['57014', '55P03', '40P01'];

const restoreTimeout = (slot: number): string => `SELECT set_config('statement_timeout', $${slot}, true)`;

/** Runs `work` in a transaction with the rows locked `FOR UPDATE`. Commits if it resolves, and rolls back if it throws. */
export async function withRowLocks<Row = Fields, T = unknown>(
  pool: PostgresPool,
  options: LockRowsOptions,
  work: RowsWork<Row, PostgresClient, T>,
): Promise<T> {
  if (!isPool(pool)) throw wrongType('pool', 'a Pool from pg', pool);
  return lockRows(() => transactionOf(pool), options, work);
}

/** Reads a row, and writes what `compute` gives unless its version has changed. Resolves to the row as written. */
export async function updateVersioned<Row = Fields>(
  db: PostgresPool | PostgresClient,
  options: UpdateVersionedOptions,
  compute: Compute<Row>,
): Promise<Row | undefined> {
  return update(lendFrom(db), options, compute);
}

/** Adds to a column in one statement, unless that would take it out of bounds. Resolves to whether it did. */
export async function addWithin(db: PostgresPool | PostgresClient, options: AddWithinOptions): Promise<boolean> {
  return add(lendFrom(db), options);
}

/** Call it first in a transaction. Rejects with `LockLostError` if a later holder of the name has done so already. */
export async function fence(transaction: PostgresClient, lock: Fenceable, options: TableOptions = {}): Promise<void> {
  if (!isClient(transaction)) throw wrongType('transaction', 'a pg client that has begun a transaction', transaction);
  const table = quoteTable('"', checkOptions(options, ['table']).table);
  const raise = `INSERT INTO ${table} AS fence (name, version, state, expires_at) VALUES ($1, $2, '', 0)
    ON CONFLICT (name) DO UPDATE SET version = GREATEST(fence.version, excluded.version) RETURNING version`;
  await fenceWith(lock, async (key, token) => {
    try {
      // An older pg cannot tell. The INSERT takes this lock anyway, but LOCK fails outside a transaction.
      if (!transaction.getTransactionStatus) await transaction.query(`LOCK TABLE ${table} IN ROW EXCLUSIVE MODE`);
      const { rows } = await transaction.query(raise, [key, token]);
      if (transaction.getTransactionStatus?.() === 'I') throw new TypeError(NOT_IN_TRANSACTION);
      return Number(rows[0].version);
    } catch (cause) {
      const { code } = cause as { code?: string };
      if (code === '25P01') throw new TypeError(NOT_IN_TRANSACTION);
      throw code === '42P01' ? missingTable(schemaOf(table), cause) : cause;
    }
  });
}

function isClient(value: unknown): value is PostgresClient {
  return typeof (value as Partial<PostgresClient> | undefined)?.escapeIdentifier === 'function';
}

function sessionOf(client: PostgresClient): Session {
  return {
    quote: (name) => client.escapeIdentifier(name),
    slot: (position) => `$${position}`,
    select: async (sql, values) => (await client.query(sql, values)).rows,
    change: async (sql, values) => (await client.query(sql, values)).rowCount ?? 0,
  };
}

function lendFrom(db: PostgresPool | PostgresClient): Lend {
  if (isClient(db)) return (work) => work(sessionOf(db));
  if (!isPool(db)) throw wrongType('db', 'a Pool or a Client from pg', db);
  return lending(lenderOf(db), sessionOf);
}

async function transactionOf(pool: PostgresPool): Promise<Transaction<PostgresPoolClient>> {
  const lender = lenderOf(pool);
  const client = await lender.take();
  return {
    client,
    session: sessionOf(client),
    async begin({ from, lock, values }, waitMs) {
      // lock_timeout would allow the whole wait for each row.
      const results = await client.query(`BEGIN; SHOW statement_timeout; SET LOCAL statement_timeout = ${waitMs}`);
      const usual = (results as unknown as (typeof results)[])[1]?.rows[0].statement_timeout;
      try {
        // The statement's timer is running by the time that it restores the setting. With no rows, it may not have.
        const sql = `SELECT * ${from} AND (${restoreTimeout(values.length + 1)}) IS NOT NULL ${lock}`;
        const { rows } = await client.query(sql, [...values, usual]);
        if (rows.length === 0) await client.query(restoreTimeout(1), [usual]);
        return rows;
      } catch (error) {
        if (NOT_LOCKED.includes((error as { code: string }).code)) return undefined;
        throw error;
      }
    },
    async commit() {
      const { command } = (await client.query('COMMIT')) as { command?: string };
      if (command === 'ROLLBACK') throw new Error('Nothing was committed: a statement in the transaction had failed');
    },
    rollBack: () => client.query('ROLLBACK'),
    release: (broken) => (broken ? lender.discard(client) : lender.giveBack(client)),
  };
}
