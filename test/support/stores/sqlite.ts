import { join } from 'node:path';
import { parseAddress } from '../../../src/address.ts';
import { openStore } from '../../../src/stores/sql/sqlite/open.ts';
import type { Fixture } from '../fixture.ts';
import { tempFolder } from '../folders.ts';

/** The driver that a `file:` URL uses on this version of Node. */
export const { DatabaseSync } = process.getBuiltinModule('node:sqlite') ?? (await import('@photostructure/sqlite'));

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
