import type { Lender } from '../connections.ts';

export interface Result {
  // biome-ignore lint/suspicious/noExplicitAny: the driver's own types are any here, and must be assignable both ways.
  rows: any[];
  rowCount: number | null;
}

/** A `pg` pool or client. */
export interface PostgresQueryable {
  // biome-ignore lint/suspicious/noExplicitAny: as above.
  query(sql: string, values?: any[]): Promise<Result>;
}

/** A `pg` client, from a pool or not. */
export interface PostgresClient extends PostgresQueryable {
  escapeIdentifier(name: string): string;
  getTransactionStatus?(): string | null;
  on(event: 'error', listener: () => void): unknown;
  off(event: 'error', listener: () => void): unknown;
}

export interface PostgresPoolClient extends PostgresClient {
  release(destroy?: boolean): void;
}

/** A `pg` pool. */
export interface PostgresPool extends PostgresQueryable {
  readonly totalCount: number;
  connect(): Promise<PostgresPoolClient>;
  on(event: 'error', listener: () => void): unknown;
  off(event: 'error', listener: () => void): unknown;
}

export function isPool(value: unknown): value is PostgresPool {
  const pool = value as Partial<PostgresPool> | undefined;
  return typeof pool?.connect === 'function' && typeof pool.totalCount === 'number';
}

/** A pooler such as PgBouncer makes up the id that it gives at login. */
export async function isDirect(client: PostgresQueryable): Promise<boolean> {
  const { rows } = await client.query('SELECT pg_backend_pid() AS id');
  return Number(rows[0].id) === (client as { processID?: number }).processID;
}

export function ignore(): void {}

/** pg reports a broken connection to its query, and again as an event, which ends the process if nobody listens. */
export function lenderOf(pool: PostgresPool): Lender<PostgresPoolClient> {
  return {
    async take() {
      const client = await pool.connect();
      client.on('error', ignore);
      return client;
    },
    giveBack(client) {
      client.release();
      client.off('error', ignore);
    },
    discard: (client) => client.release(true),
    // Not "read-only" (25006): after a failover, only a new connection finds the new primary.
    survives: (error) => /^(23|40|42)...$/.test(String((error as { code?: unknown }).code)),
  };
}
