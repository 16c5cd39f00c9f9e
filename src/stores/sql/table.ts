import { StoreUnavailableError, UnsupportedError } from '../../errors.ts';
import type { Dialect, Fields, Row, Write } from './dialect.ts';
import { FORMAT, MARK, QUEUE } from './format.ts';

export interface Snapshot {
  /** The database's clock, read after the call began. */
  readonly now: number;
  readonly mark: number;
  readonly rows: Map<string, Row>;
}

/** A write is `unsure` if it may have been applied and then overwritten. */
export type Outcome = 'won' | 'lost' | 'unsure';

function toRow(fields: Fields): Row {
  return {
    key: String(fields.name),
    version: Number(fields.version),
    state: String(fields.state),
    expiresAt: Number(fields.expires_at),
    reservedUntil: Number(fields.reserved_until),
  };
}

/**
 * The lock table, on any database. It is created when it is found missing.
 *
 * Tokens rise with no help from the clock. A row's version covers its tokens; the mark is raised over a row's version
 * before the row is deleted; and a new row goes in only if it starts above the mark *at that moment*. So a client that
 * saw a name free, and paused while others took, released and deleted it, fails and reads again.
 */
export class Table {
  private readonly dialect: Dialect;
  private readonly columns: string;
  private creating: Promise<void> | undefined;

  constructor(dialect: Dialect) {
    this.dialect = dialect;
    this.columns = `name, version, state, expires_at, reserved_until, ${dialect.now} AS now`;
  }

  async read(keys: string[]): Promise<Snapshot> {
    const { dialect } = this;
    for (;;) {
      const found = await this.run(() => dialect.read(this.columns, [MARK, ...keys]));
      const rows = new Map<string, Row>();
      let now = 0;
      for (const fields of found) {
        const row = toRow(fields);
        rows.set(row.key, row);
        now = Number(fields.now);
      }
      const mark = rows.get(MARK);
      if (mark?.state === FORMAT) return { now, mark: mark.version, rows };
      if (mark) throw new UnsupportedError(`Table ${dialect.table} is not in format ${FORMAT}: upgrade lockstead`);
      await this.seed();
    }
  }

  /** Compares and swaps. `fresh` rows, which all have one base, are inserted, and `known` ones are updated. */
  async write(fresh: Write[], known: Write[]): Promise<Map<string, Outcome>> {
    const outcomes = new Map<string, Outcome>();
    // Both end before either error is thrown, so that no later step on these keys can overtake them.
    const results = await Promise.allSettled([
      this.swap(known, outcomes, () => this.dialect.update(known)),
      this.swap(fresh, outcomes, () => this.dialect.insert(fresh, (fresh[0] as Write).base)),
    ]);
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    return outcomes;
  }

  /** Asks other writers to stand back until `until`. The new version fails the swaps that they have under way. */
  async reserve(key: string, now: number, until: number): Promise<boolean> {
    const sql = `UPDATE ${this.dialect.table} SET version = version + 1, reserved_until = ?
      WHERE name = ? AND reserved_until <= ?`;
    return (await this.run(() => this.dialect.change(sql, [until, key, now]))) > 0;
  }

  /** Up to `most` unexpired rows whose keys start with `prefix`, from the key `from` on, and the clock for each. */
  async scan(prefix: string, from: string, most: number): Promise<[row: Row, now: number][]> {
    const { table, now } = this.dialect;
    const sql = `SELECT ${this.columns} FROM ${table}
      WHERE name >= ? AND name < ? AND state <> '' AND expires_at > ${now} ORDER BY name LIMIT ${most}`;
    const found = await this.run(() => this.dialect.select(sql, [from, `${prefix}\x7f`]));
    return found.map((fields) => [toRow(fields), Number(fields.now)]);
  }

  /** Deletes up to `most` rows past the key `after` that expired `idleMs` ago. Gives the last key if more may follow. */
  async sweep(after: string | undefined, idleMs: number, most: number): Promise<string | undefined> {
    const { dialect } = this;
    const find = `SELECT name, version FROM ${dialect.table}
      WHERE name > ? AND expires_at <= ${dialect.now} - ${idleMs} ORDER BY name LIMIT ${most}`;
    const rows = (await dialect.select(find, [after ?? QUEUE])).map(toRow);
    if (rows.length === 0) return undefined;
    const mark = Math.max(...rows.map((row) => row.version));
    const raise = `UPDATE ${dialect.table} SET version = ? WHERE name = '${MARK}' AND version < ?`;
    await (dialect.raise?.(mark) ?? dialect.change(raise, [mark, mark]));
    await dialect.remove(rows);
    return rows[most - 1]?.key;
  }

  private async swap(writes: Write[], outcomes: Map<string, Outcome>, send: () => Promise<string[] | number>) {
    if (writes.length === 0) return;
    writes.sort((a, b) => (a.key < b.key ? -1 : 1));
    const written = await this.run(send);
    const count = typeof written === 'number' ? written : written.length;
    for (const { key } of writes) outcomes.set(key, count === writes.length ? 'won' : 'lost');
    if (count === 0 || count === writes.length) return;

    const keys = typeof written === 'number' ? await this.standing(writes) : written;
    if (keys.length < count) for (const { key } of writes) outcomes.set(key, 'unsure');
    for (const key of keys) outcomes.set(key, 'won');
  }

  /** The keys whose rows are as these writes would have left them. */
  private async standing(writes: Write[]): Promise<string[]> {
    const { rows } = await this.read(writes.map(({ key }) => key));
    const stands = ({ key, version, state }: Write) =>
      rows.get(key)?.version === version && rows.get(key)?.state === state;
    return writes.filter(stands).map(({ key }) => key);
  }

  /** The mark is added on first use, so that the DDL is one statement. */
  private async seed(): Promise<void> {
    const { dialect } = this;
    const insert = `INSERT INTO ${dialect.table} (name, version, state, expires_at) VALUES ('${MARK}', 0, '${FORMAT}', 0)`;
    try {
      await this.run(() => dialect.change(insert, []));
    } catch (error) {
      const found = await this.run(() => dialect.read('name', [MARK]));
      if (found.length === 0) throw error;
    }
  }

  /** Runs a statement, again if the database undid it, and marks the errors that no retry can cure. */
  async run<T>(statement: () => Promise<T>): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await statement();
      } catch (error) {
        const trouble = this.dialect.classify(error);
        if (trouble === 'no-table' && attempt === 1) await this.create();
        else if (trouble !== 'conflict' || attempt === 10) throw this.explain(error);
      }
    }
  }

  private create(): Promise<void> {
    this.creating ??= this.dialect
      .create()
      .then(
        () => undefined,
        (error) => Promise.reject(this.explain(error)),
      )
      .finally(() => {
        this.creating = undefined;
      });
    return this.creating;
  }

  private explain(cause: unknown): unknown {
    const { table, schema } = this.dialect;
    const trouble = this.dialect.classify(cause);
    if (trouble !== 'denied' && trouble !== 'refused') return cause;
    const remedy = `. Lockstead needs SELECT, INSERT, UPDATE and DELETE on ${table}, which this creates:\n${schema}`;
    const message = `The database refused: ${(cause as Error).message}${trouble === 'denied' ? remedy : ''}`;
    return new StoreUnavailableError(message, { cause });
  }
}
