import type { Finding } from '../../store.ts';
import type { Renewal } from './renewal.ts';

export interface Row {
  readonly key: string;
  /** At least every token that the row has given out. Each write raises it, so it never repeats. */
  readonly version: number;
  readonly state: string;
  /** When nothing in the row matters any more but its version. */
  readonly expiresAt: number;
  /** Until when other writers should stand back for one that keeps losing. Only advice. */
  readonly reservedUntil: number;
}

/** A longer state is read when it is needed, and not kept or sent on the chance that it will be. */
export const LONGEST_GUESS = 1024;

/** The longest state that the reply to so many writes may show, and still fit a socket's buffer. */
export function longestRival(writes: number): number {
  return Math.min(Math.floor(16_384 / writes) - 50, LONGEST_GUESS);
}

/** Stands for no `base` or no `floor`. It is below every version, so it matches nothing. */
export const NONE = -1;

export interface Write extends Row {
  /** The version that the steps saw, or NONE if they saw no row. The write replaces that version. */
  readonly base: number;
  /**
   * If the steps saw nothing in the row, a number below all of their tokens, and otherwise NONE. The write then also
   * replaces a vacant row whose version is at most this, or is inserted if the mark is at most this and cannot rise
   * before the commit.
   */
  readonly floor: number;
  /** To push if the write wins. */
  readonly notices: readonly Notice[];
  /** The nonce of the first holder, if the write queues or grants a claim. Told the row, it can release with no read. */
  readonly holder?: string | undefined;
}

export interface Swapped {
  /** The keys that were written or, where the database cannot tell, their number. */
  readonly written: string[] | number;
  /** Some of the rows that stood in the way, which saves their writers a read. */
  readonly rivals?: Row[];
}

/** Word for the link that owns a claim: the token that it was granted, or 0 if it was revoked. */
export type Notice = readonly [nonce: string, token: number];

export type Value = string | number;
export type Fields = Record<string, unknown>;

export function toRow(fields: Fields): Row {
  return {
    key: String(fields.name),
    version: Number(fields.version),
    state: String(fields.state),
    expiresAt: Number(fields.expires_at),
    reservedUntil: Number(fields.reserved_until),
  };
}

/**
 * - `no-table`: the table does not exist.
 * - `conflict`: the database rolled the statement back for another's sake.
 * - `denied`: the user lacks a right.
 * - `refused`: trying again cannot help, as with a wrong password.
 */
export type Trouble = 'no-table' | 'conflict' | 'denied' | 'refused';

/**
 * What differs between databases. Each method is one statement that commits by itself, so a paused client blocks
 * nobody. Writes arrive sorted by key, and are applied in that order so that two batches cannot deadlock.
 */
export interface Dialect {
  /** Quoted. */
  readonly table: string;
  /** The statement that creates the table. */
  readonly schema: string;
  /** An expression for the database's clock, in whole milliseconds since 1970. */
  readonly now: string;
  /** The LIMIT clause for a page of keys, where a plain one will not do. */
  limit?(count: number): string;

  /** Both take SQL with a `?` for each value. `change` gives the number of rows changed. */
  select(sql: string, values: Value[]): Promise<Fields[]>;
  change(sql: string, values: Value[]): Promise<number>;

  /** Selects `columns` from the rows with these keys. */
  read(columns: string, keys: string[]): Promise<Fields[]>;
  /** Applies each write that matches. */
  swap(writes: Write[]): Promise<Swapped>;
  /** Whether writes with a `base` and writes without need a `swap` each. */
  insertsApart?(): boolean;
  /** Extends the claims that match, and gives their number. */
  renew(renewal: Renewal): Promise<number>;
  /** Deletes each row that still has this version. */
  remove(rows: Pick<Row, 'key' | 'version'>[]): Promise<unknown>;
  /** Raises the mark, where a plain UPDATE will not do. */
  raise?(mark: number): Promise<unknown>;

  /** Creates the table unless it exists. Safe when many processes do it together. */
  create(): Promise<unknown>;
  classify(error: unknown): Trouble | undefined;
  diagnose(): Promise<Finding[]>;
  readonly push?: Push;
  close(): void;
}

/** Wake-ups from other links, where the database can deliver them. */
export interface Push {
  /** Whether notices are known to arrive. */
  readonly live: boolean;
  /** Starts listening, unless it already has. `onRow` is given rows that this link holds, as others change them. */
  listen(onRow: (row: Row) => void): void;
}
