import { join } from 'node:path';
import { sqliteStore } from '../../../src/stores/sql/sqlite/index.ts';
import { describeConformance, describeRule, describeScenarios } from '../../suites/index.ts';
import { tempFolder } from '../../support/folders.ts';
import { BorrowedDatabase, sqlite } from '../../support/stores/sqlite.ts';

describeConformance(sqlite, {
  async 'a borrowed database'() {
    const db = new BorrowedDatabase(join(tempFolder(), 'app.db'));
    return { store: sqliteStore(db), close: () => db.close() };
  },
});
describeRule(sqlite);
describeScenarios(sqlite, { without: ['route', 'outages'] });
