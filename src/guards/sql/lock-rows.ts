import { checkFunction, checkNumber, checkOptions } from '../../check.ts';
import { LockTimeoutError } from '../../errors.ts';
import { checkTarget, type Fields, type RowsTarget, type Session, Statement } from './session.ts';

export interface LockRowsOptions extends RowsTarget {
  /** The longest to wait for the rows once there is a connection. 0 does not wait. Default 60 000. */
  waitMs?: number | undefined;
}

/** What follows `SELECT *`, in two parts so that a condition can be added between them. */
export interface RowsQuery {
  readonly from: string;
  readonly lock: string;
  readonly values: unknown[];
}

/** A connection taken from a pool for one transaction. */
export interface Transaction<Client> {
  readonly client: Client;
  readonly session: Session;
  /** Begins, and selects the rows. Undefined if it timed out or lost a deadlock. */
  begin(query: RowsQuery, waitMs: number): Promise<Fields[] | undefined>;
  commit(): Promise<unknown>;
  rollBack(): Promise<unknown>;
  release(broken: boolean): void;
}

export type RowsWork<Row, Client, T> = (rows: Row[], transaction: Client) => T | Promise<T>;

const LONGEST_WAIT_MS = 2 ** 31 - 1;

export async function lockRows<Row, Client, T>(
  take: () => Promise<Transaction<Client>>,
  options: LockRowsOptions,
  work: RowsWork<Row, Client, T>,
): Promise<T> {
  checkOptions(options, ['table', 'where', 'waitMs']);
  checkTarget(options, true);
  checkFunction('work', work);
  const waitMs = checkNumber('waitMs', options.waitMs ?? 60_000, 0, Infinity);

  const transaction = await take();
  let broken = false;
  try {
    const result = await work((await select(transaction, options, waitMs)) as Row[], transaction.client);
    await transaction.commit();
    return result;
  } catch (error) {
    await transaction.rollBack().catch(() => {
      broken = true;
    });
    throw error;
  } finally {
    transaction.release(broken);
  }
}

async function select(
  transaction: Transaction<unknown>,
  { table, where }: RowsTarget,
  waitMs: number,
): Promise<Fields[]> {
  const statement = new Statement(transaction.session);
  // One order for all callers, so that two who want the same rows do not deadlock.
  const order = Object.keys(where).sort().map(transaction.session.quote).join(', ');
  const from = `FROM ${statement.table(table)} WHERE ${statement.where(where)}`;
  const query = {
    from,
    lock: `ORDER BY ${order} FOR UPDATE${waitMs === 0 ? ' NOWAIT' : ''}`,
    values: statement.values,
  };
  const endAt = performance.now() + waitMs;
  // The server's own limit on a wait may be shorter than ours.
  for (let leftMs = waitMs; ; await transaction.rollBack()) {
    const limitMs = Math.min(Math.ceil(leftMs), LONGEST_WAIT_MS);
    const rows = await transaction.begin(query, limitMs);
    if (rows) return rows;
    leftMs = endAt - performance.now();
    if (leftMs < 1) throw new LockTimeoutError(`Rows of ${table} stayed locked by others for ${waitMs} ms`, table, []);
  }
}
