import type { Finding } from '../../../store.ts';
import { type Dialect, NONE, type Row, type Swapped, type Trouble, toRow, type Write } from '../dialect.ts';
import { MARK, vacant } from '../format.ts';
import { bind, renewalParts } from '../renewal.ts';
import type { Database } from './database.ts';

export function schemaOf(table: string): string {
  return `CREATE TABLE IF NOT EXISTS ${table} (
  name TEXT PRIMARY KEY,
  version INTEGER NOT NULL,
  state TEXT NOT NULL,
  expires_at INTEGER NOT NULL,
  reserved_until INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID`;
}

const TROUBLES: [RegExp, Trouble][] = [
  [/no such table/, 'no-table'],
  [/readonly database|not authorized/, 'denied'],
  [/not a database|malformed|no such column|unknown database|is not open|unable to open/, 'refused'],
];

/** A statement costs little here and a commit much, so each batch is a transaction of one statement for each row. */
export function sqliteDialect(db: Database, table: string, onClose?: () => void): Dialect {
  const schema = schemaOf(table);
  const insert = `INSERT INTO ${table} (name, version, state, expires_at) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`;
  const update = `UPDATE ${table} AS t SET version = ?, state = ?, expires_at = ?, reserved_until = 0
    WHERE name = ? AND (version = ? OR ${vacant('t')} AND version <= ?)`;
  const find = `SELECT * FROM ${table} WHERE name = ?`;
  const remove = `DELETE FROM ${table} WHERE name = ? AND version = ?`;
  const { at, mark: claim, renewable } = renewalParts('instr');
  const renew = `UPDATE ${table} SET version = version + 1, expires_at = max(expires_at, :expiresAt),
      state = substr(state, 1, ${at} - 1) || :until || substr(state, ${at} + length(:until))
    WHERE name IN (SELECT value FROM json_each(:keys)) AND ${claim} IN (SELECT value FROM json_each(:marks))
      AND ${renewable}`;
  const reading = <T>(work: () => T) => db.transact('DEFERRED', work);
  const writing = <T>(work: () => T) => db.transact('IMMEDIATE', work);

  function swap(writes: Write[]): Swapped {
    const written: string[] = [];
    const rivals: Row[] = [];
    let mark: number | undefined;
    for (const { key, version, state, expiresAt, base, floor } of writes) {
      if (base === NONE) mark ??= Number(db.all(find, MARK)[0]?.version);
      const inserted = base === NONE && floor >= (mark as number) && db.run(insert, key, version, state, expiresAt);
      if (inserted || db.run(update, version, state, expiresAt, key, base, floor)) written.push(key);
      else rivals.push(...db.all(find, key).map(toRow));
    }
    return { written, rivals };
  }

  return {
    table,
    schema,
    now: "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
    select: (sql, values) => reading(() => db.all(sql, ...values)),
    change: (sql, values) => writing(() => db.run(sql, ...values)),
    read(columns, keys) {
      const sql = `SELECT ${columns} FROM json_each(?) AS wanted CROSS JOIN ${table} WHERE name = wanted.value`;
      return reading(() => db.all(sql, JSON.stringify(keys)));
    },
    swap: (writes) => writing(() => swap(writes)),
    renew(renewal) {
      const { sql, values } = bind(renew, renewal, (list) => [JSON.stringify(list)]);
      return writing(() => db.run(sql, ...values));
    },
    remove: (rows) => writing(() => rows.map(({ key, version }) => db.run(remove, key, version))),
    create: () => writing(() => db.run(schema)),
    classify: (error) => TROUBLES.find(([pattern]) => pattern.test((error as Error).message))?.[1],
    diagnose: () => reading(() => diagnose(db)),
    close() {
      db.close();
      onClose?.();
    },
  };
}

function diagnose(db: Database): Finding[] {
  const [facts] = db.all(`SELECT sqlite_version() AS version, file, journal_mode
    FROM pragma_database_list, pragma_journal_mode WHERE name = 'main'`);
  const topology: Finding = facts?.file
    ? {
        topic: 'topology',
        detail: `the file ${facts.file} (${facts.journal_mode} journal), for the processes of one host`,
      }
    : { topic: 'topology', detail: 'a database in memory', remedy: 'Use a file, or other processes are not excluded' };
  return [{ topic: 'version', detail: `SQLite ${facts?.version}` }, topology];
}
