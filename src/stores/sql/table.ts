import { UnsupportedError } from '../../errors.ts';
import { type Dialect, type Fields, NONE, type Row, toRow, type Write } from './dialect.ts';
import { FORMAT, MARK, QUEUE } from './format.ts';
import type { Renewal } from './renewal.ts';
import { type Runner, runnerOf } from './runner.ts';

export interface Snapshot {
  /** The database's clock, read after the call began. */
  readonly now: number;
  readonly mark: number;
  readonly rows: Map<string, Row>;
}

/** A write is `unsure` if it may have been applied and then overwritten. */
export type Outcome = 'won' | 'lost' | 'unsure';

export interface Outcomes {
  readonly byKey: Map<string, Outcome>;
  /** Rows as they were just after the writes, where that is known. */
  readonly rivals: Map<string, Row>;
}

/**
 * The lock table, on any database.
 *
 * Tokens rise with no help from the clock. A row's version covers its tokens; the mark is raised over a row's version
 * before the row is deleted; and a new row goes in only if it starts above the mark *at that moment*. So a client that
 * saw a name free, and paused while others took, released and deleted it, fails and reads again.
 */
export class Table {
  readonly run: Runner;
  private readonly dialect: Dialect;
  private readonly columns: string;

  constructor(dialect: Dialect) {
    this.dialect = dialect;
    this.run = runnerOf(dialect);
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

  /** Compares and swaps. */
  async write(writes: Write[]): Promise<Outcomes> {
    const outcomes: Outcomes = { byKey: new Map(), rivals: new Map() };
    writes.sort((a, b) => (a.key < b.key ? -1 : 1));
    const groups = this.dialect.insertsApart?.()
      ? [writes.filter(({ base }) => base !== NONE), writes.filter(({ base }) => base === NONE)]
      : [writes];
    // Both end before either error is thrown, so that no later step on these keys can overtake them.
    const results = await Promise.allSettled(groups.map((group) => this.swap(group, outcomes)));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    return outcomes;
  }

  renew(renewal: Renewal): Promise<number> {
    return this.run(() => this.dialect.renew(renewal));
  }

  /** Asks other writers to stand back until `until`. The new version fails the swaps that they have under way. */
  async reserve(key: string, now: number, until: number): Promise<boolean> {
    const sql = `UPDATE ${this.dialect.table} SET version = version + 1, reserved_until = ?
      WHERE name = ? AND reserved_until <= ?`;
    return (await this.run(() => this.dialect.change(sql, [until, key, now]))) > 0;
  }

  /** The `name` and `state` of up to `most` unexpired rows that start with `prefix`, from the key `from` on, and `now`. */
  scan(prefix: string, from: string, most: number): Promise<Fields[]> {
    const { table, now } = this.dialect;
    const sql = `SELECT name, state, ${now} AS now FROM ${table}
      WHERE name >= ? AND name < ? AND state <> '' AND expires_at > ${now} ${this.page(most)}`;
    return this.run(() => this.dialect.select(sql, [from, `${prefix}\x7f`]));
  }

  /** Deletes up to `most` rows past the key `after` that expired `idleMs` ago. Gives the last key if more may follow. */
  async sweep(after: string | undefined, idleMs: number, most: number): Promise<string | undefined> {
    const { dialect } = this;
    const find = `SELECT name, version FROM ${dialect.table}
      WHERE name > ? AND expires_at <= ${dialect.now} - ${idleMs} ${this.page(most)}`;
    const rows = (await dialect.select(find, [after ?? QUEUE])).map(toRow);
    if (rows.length === 0) return undefined;
    const mark = Math.max(...rows.map((row) => row.version));
    const raise = `UPDATE ${dialect.table} SET version = ? WHERE name = '${MARK}' AND version < ?`;
    await (dialect.raise?.(mark) ?? dialect.change(raise, [mark, mark]));
    await dialect.remove(rows);
    return rows[most - 1]?.key;
  }

  private page(most: number): string {
    return `ORDER BY name ${this.dialect.limit?.(most) ?? `LIMIT ${most}`}`;
  }

  private async swap(writes: Write[], { byKey, rivals }: Outcomes): Promise<void> {
    if (writes.length === 0) return;
    const { written, rivals: shown = [] } = await this.run(() => this.dialect.swap(writes));
    const count = typeof written === 'number' ? written : written.length;
    for (const { key } of writes) byKey.set(key, count === writes.length ? 'won' : 'lost');
    for (const row of shown) rivals.set(row.key, row);
    if (count === 0 || count === writes.length) return;

    const keys = typeof written === 'number' ? await this.standing(writes, rivals) : written;
    if (keys.length < count) for (const { key } of writes) byKey.set(key, 'unsure');
    for (const key of keys) byKey.set(key, 'won');
  }

  /** The keys whose rows are as these writes would have left them. */
  private async standing(writes: Write[], rivals: Map<string, Row>): Promise<string[]> {
    const { rows } = await this.read(writes.map(({ key }) => key));
    for (const [key, row] of rows) rivals.set(key, row);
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
}
