import { checkOptions, wrongType } from '../../../check.ts';
import type { Store } from '../../../store.ts';
import { SqlLink } from '../sql-link.ts';
import { quoteTable, type TableOptions } from '../table-name.ts';
import { isPool, type PostgresPool } from './driver.ts';
import { postgresDialect } from './postgres-dialect.ts';
import { schemaOf } from './statements.ts';

export * from '../../../guards/sql/postgres.ts';
export type { PostgresPool, TableOptions };

/** Locks in a PostgreSQL table. Borrows a connection for one statement at a time, and never ends the pool. */
export function postgresStore(pool: PostgresPool, options: TableOptions = {}): Store {
  if (!isPool(pool)) throw wrongType('pool', 'a Pool from pg', pool);
  const table = quoteTable('"', checkOptions(options, ['table']).table);
  return { open: (context) => new SqlLink(postgresDialect(pool, table, context), context) };
}

/** The statement that creates the lock table, for your own migrations. */
export function postgresSchema(options: TableOptions = {}): string {
  return schemaOf(quoteTable('"', checkOptions(options, ['table']).table));
}
