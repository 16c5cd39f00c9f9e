import { resolve } from 'node:path';
import type { Address } from '../../../address.ts';
import { checkOptions } from '../../../check.ts';
import { StoreUnavailableError } from '../../../errors.ts';
import type { Store } from '../../../store.ts';
import { loadDriver } from '../../load-driver.ts';
import { SqlLink } from '../sql-link.ts';
import { quoteTable } from '../table-name.ts';
import { Database, type SqliteDatabase } from './database.ts';
import { sqliteDialect } from './sqlite-dialect.ts';

interface Driver {
  DatabaseSync: new (path: string) => SqliteDatabase & { close(): void };
}

export async function openStore(address: Address, options: Record<string, unknown>): Promise<Store> {
  const table = quoteTable('"', checkOptions({ ...address.query, ...options }, ['table']).table);
  if (address.hosts.length > 0 || address.path === '' || address.path === ':memory:') {
    throw new TypeError('url must name a file, as in file:locks.db or file:///var/lib/app/locks.db');
  }
  // A Windows URL has a slash before its drive letter.
  const path = resolve(address.path.replace(/^\/(?=[a-z]:\/)/i, ''));
  const { DatabaseSync } =
    (process.getBuiltinModule('node:sqlite') as Driver | undefined) ??
    (await loadDriver<Driver>('@photostructure/sqlite@1.2.1', () => import('@photostructure/sqlite')));

  return {
    open(context) {
      let db: InstanceType<typeof DatabaseSync>;
      try {
        db = new DatabaseSync(path);
      } catch (cause) {
        const message = `Cannot open ${path}: its folder must exist and be writable (${(cause as Error).message})`;
        throw new StoreUnavailableError(message, { cause });
      }
      return new SqlLink(
        sqliteDialect(new Database(db, false), table, () => db.close()),
        context,
      );
    },
  };
}
