import { checkOptions, wrongType } from '../../../check.ts';
import type { Store } from '../../../store.ts';
import { SqlLink } from '../sql-link.ts';
import { quoteTable, type TableOptions } from '../table-name.ts';
import { type MysqlPool, promisePoolOf } from './driver.ts';
import { mysqlDialect } from './mysql-dialect.ts';
import { schemaOf } from './statements.ts';

export * from '../../../guards/sql/mysql.ts';
export type { MysqlPool, TableOptions };

/** Locks in a MySQL or MariaDB table. Borrows a connection for one statement at a time, and never ends the pool. */
export function mysqlStore(pool: MysqlPool, options: TableOptions = {}): Store {
  const promisePool = promisePoolOf(pool);
  if (!promisePool) throw wrongType('pool', 'a pool from mysql2 or mysql2/promise', pool);
  const table = quoteTable('`', checkOptions(options, ['table']).table);
  return { open: (context) => new SqlLink(mysqlDialect(promisePool, table, context), context) };
}

/** The statement that creates the lock table, for your own migrations. */
export function mysqlSchema(options: TableOptions = {}): string {
  return schemaOf(quoteTable('`', checkOptions(options, ['table']).table));
}
