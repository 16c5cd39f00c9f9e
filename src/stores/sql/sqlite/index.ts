import { checkOptions, wrongType } from '../../../check.ts';
import type { Store } from '../../../store.ts';
import { SqlLink } from '../sql-link.ts';
import { quoteTable, type TableOptions } from '../table-name.ts';
import { Database, type SqliteDatabase } from './database.ts';
import { schemaOf, sqliteDialect } from './sqlite-dialect.ts';

export type { SqliteDatabase, TableOptions };

/** Locks for the processes of one host, in a database that you opened. It is never closed, and keeps its settings. */
export function sqliteStore(db: SqliteDatabase, options: TableOptions = {}): Store {
  // The asynchronous `sqlite3` package also has these two, and `serialize` with `parallelize`.
  if (typeof db?.prepare !== 'function' || typeof db.exec !== 'function' || 'parallelize' in db) {
    throw wrongType('db', 'a DatabaseSync from node:sqlite or a Database from better-sqlite3', db);
  }
  const table = quoteTable('"', checkOptions(options, ['table']).table);
  return { open: (context) => new SqlLink(sqliteDialect(new Database(db, true), table), context) };
}

/** The statement that creates the lock table, for your own migrations. */
export function sqliteSchema(options: TableOptions = {}): string {
  return schemaOf(quoteTable('"', checkOptions(options, ['table']).table));
}
