import { UnsupportedError } from '../../../errors.ts';
import type { Lender } from '../connections.ts';
import type { Fields } from '../dialect.ts';

/** A connection from `mysql2/promise`, from a pool or not. */
export interface MysqlConnection {
  // biome-ignore lint/suspicious/noExplicitAny: the driver's own types are any here, and must be assignable both ways.
  query(sql: string, values?: any): Promise<[any, unknown]>;
  // biome-ignore lint/suspicious/noExplicitAny: as above.
  execute(sql: string, values?: any): Promise<[any, unknown]>;
  unprepare(sql: string): unknown;
  escapeId(name: string): string;
}

export interface MysqlPoolConnection extends MysqlConnection {
  release(): void;
  destroy(): void;
}

export interface MysqlPromisePool {
  getConnection(): Promise<MysqlPoolConnection>;
}

/** A pool from `mysql2/promise` or `mysql2`. */
export type MysqlPool = MysqlPromisePool | { promise(): MysqlPromisePool };

export interface Changed {
  readonly affectedRows: number;
  readonly serverStatus: number;
}

const IN_TRANSACTION = 1;
/** A missing table, a duplicate key, a deadlock, a missing right. Not "read-only": a new connection may find the primary. */
const HARMLESS = [1146, 1062, 1213, 1142];
const MOST_KEPT = 8;
const kept = new WeakMap<object, Set<string>>();

/** Undefined for anything that is not a mysql2 pool. */
export function promisePoolOf(value: unknown): MysqlPromisePool | undefined {
  const pool = value as { getConnection?: unknown; execute?: unknown; pool?: unknown; promise?(): MysqlPromisePool };
  if (typeof pool?.getConnection !== 'function' || typeof pool.execute !== 'function') return undefined;
  return pool.promise?.() ?? (pool.pool ? (pool as MysqlPromisePool) : undefined);
}

export function errnoOf(error: unknown): number {
  return (error as { errno?: number } | undefined)?.errno ?? 0;
}

export function inTransaction({ serverStatus }: Changed): boolean {
  return (serverStatus & IN_TRANSACTION) !== 0;
}

/** Rows are plain objects, whatever the pool's habit. */
function statementOf(sql: string): string {
  return { sql, rowsAsArray: false, nestTables: false } as unknown as string;
}

/** A prepared statement, since `query` pastes values into the text. */
export async function execute<T extends Fields[] | Changed>(
  connection: MysqlConnection,
  sql: string,
  values: unknown[],
): Promise<T> {
  return (await connection.execute(statementOf(sql), values))[0];
}

/** The error discards the connection, which undoes a write that nobody else could have seen. */
export function notCommitted(): Error {
  return new UnsupportedError('Locks need a pool whose connections have autocommit on and no transaction left open');
}

/** A write that must commit by itself. Gives the number of rows changed. */
export async function change(connection: MysqlConnection, sql: string, values: unknown[]): Promise<number> {
  const changed = await execute<Changed>(connection, sql, values);
  if (inTransaction(changed)) throw notCommitted();
  return changed.affectedRows;
}

const coreOf = (wrapper: unknown) => (wrapper as { connection: { stream: { destroy(): void } } }).connection;

/** Of the statements that are passed here, leaves only the last few prepared on the connection. */
export function keepFew(connection: MysqlConnection, sql: string): void {
  const texts = kept.get(coreOf(connection)) ?? new Set();
  kept.set(coreOf(connection), texts.add(sql));
  if (texts.size <= MOST_KEPT) return;
  const [oldest] = texts;
  texts.delete(oldest as string);
  connection.unprepare(statementOf(oldest as string));
}

export function lenderOf(pool: MysqlPromisePool): Lender<MysqlPoolConnection> {
  // The pool wraps a connection anew each time that it is taken, and silence is noted by identity.
  const wrappers = new WeakMap<object, MysqlPoolConnection>();
  return {
    async take() {
      const wrapper = await pool.getConnection();
      const core = coreOf(wrapper);
      if (!wrappers.has(core)) wrappers.set(core, wrapper);
      return wrappers.get(core) as MysqlPoolConnection;
    },
    giveBack: (connection) => connection.release(),
    discard(connection) {
      connection.destroy();
      // In spite of its name, that only half closes the socket.
      coreOf(connection).stream.destroy();
    },
    survives: (error) => HARMLESS.includes(errnoOf(error)),
  };
}
