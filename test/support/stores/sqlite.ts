import { createRequire } from 'node:module';
import { join } from 'node:path';
import { parseAddress } from '../../../src/address.ts';
import { openStore } from '../../../src/stores/sql/sqlite/open.ts';
import type { Fixture } from '../fixture.ts';
import { tempFolder } from '../folders.ts';

/** The driver that a `file:` URL uses on this version of Node. */
export const { DatabaseSync } = process.getBuiltinModule('node:sqlite') ?? (await import('@photostructure/sqlite'));

/** SQLITE_DRIVER is the path of another driver to lend to `sqliteStore`, such as an installed better-sqlite3. */
export const BorrowedDatabase = process.env.SQLITE_DRIVER
  ? createRequire(import.meta.url)(process.env.SQLITE_DRIVER)
  : DatabaseSync;

export const sqlite: Fixture = {
  name: 'sqlite',
  async start() {
    const path = join(tempFolder(), 'locks.db');
    const url = `file:${path}`;
    /** Another program keeps a write transaction open. */
    async function frozen() {
      const db = new DatabaseSync(path);
      db.exec('PRAGMA busy_timeout = 5000; BEGIN IMMEDIATE');
      return () => db.close();
    }
    return { url, options: {}, store: () => openStore(parseAddress(url), {}), faults: { frozen }, async stop() {} };
  },
};
