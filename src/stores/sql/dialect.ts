import type { Finding } from '../../store.ts';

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

export interface Write extends Row {
  /** The version that is replaced. For a new row, a number below all of its tokens. */
  readonly base: number;
  /** To push if the write wins. */
  readonly notices: readonly Notice[];
  /** The nonce of the first holder, if the write queues or grants a claim. Told the row, it can release with no read. */
  readonly holder?: string | undefined;
}

/** Word for the link that owns a claim: the token that it was granted, or 0 if it was revoked. */
export type Notice = readonly [nonce: string, token: number];

export type Value = string | number;
export type Fields = Record<string, unknown>;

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

  /** Both take SQL with a `?` for each value. `change` gives the number of rows changed. */
  select(sql: string, values: Value[]): Promise<Fields[]>;
  change(sql: string, values: Value[]): Promise<number>;

  /** Selects `columns` from the rows with these keys. */
  read(columns: string, keys: string[]): Promise<Fields[]>;
  /**
   * Adds the rows that do not exist, if the mark is at most `base` and cannot rise until they are in. Like `update`,
   * gives the keys that it wrote or, where the database cannot tell, their number.
   */
  insert(writes: Write[], base: number): Promise<string[] | number>;
  /** Replaces each row whose version is its `base`. */
  update(writes: Write[]): Promise<string[] | number>;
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
