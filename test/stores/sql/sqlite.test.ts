import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { connect, createLocks } from '../../../src/index.ts';
import { Database } from '../../../src/stores/sql/sqlite/database.ts';
import { sqliteSchema, sqliteStore } from '../../../src/stores/sql/sqlite/index.ts';
import { sqliteDialect } from '../../../src/stores/sql/sqlite/sqlite-dialect.ts';
import { startChild } from '../../support/child.ts';
import { tempFolder } from '../../support/folders.ts';
import { BorrowedDatabase } from '../../support/stores/sqlite.ts';
import { range } from './site.ts';
import { describeTable } from './table-cases.ts';

const newPath = () => join(tempFolder(), 'locks.db');
const shared = new BorrowedDatabase(newPath());
shared.exec('PRAGMA journal_mode = WAL');

describeTable(() => ({
  url: '',
  dialect: (table) => sqliteDialect(new Database(shared, true), table),
  query: async (sql) => shared.prepare(sql)[sql.startsWith('SELECT') ? 'all' : 'run'](),
}));

describe('SQLite', () => {
  test('processes that open a new file together all succeed', async ({ onTestFinished }) => {
    const children = await Promise.all(range(6).map(() => startChild('memory:')));
    onTestFinished(() => Promise.all(children.map((child) => child.kill())));
    const use = async (_scope, url) => {
      const { connect } = process.getBuiltinModule('node:module').createRequire(`${process.cwd()}/`)('lockstead');
      const locks = await connect(url);
      return locks.withLock('x', ({ token }) => token).finally(() => locks.close());
    };
    for (const path of range(20).map(newPath)) {
      expect(new Set(await Promise.all(children.map((child) => child.run(use, `file:${path}`)))).size).toBe(6);
    }
  });

  test('a busy file does not block the event loop, and a borrowed database keeps its settings', async () => {
    const path = newPath();
    const [db, writer] = [new BorrowedDatabase(path), new BorrowedDatabase(path)];
    // Were this timeout obeyed, the event loop would stand still for longer than the test may take.
    db.exec(`PRAGMA busy_timeout = 60000; ${sqliteSchema()}`);
    writer.exec('BEGIN EXCLUSIVE');
    await using borrowing = createLocks(sqliteStore(db));
    const owning = connect(`file:${path}`);
    await expect(borrowing.acquire('x', { waitMs: 300 })).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    writer.exec('COMMIT');
    await (await owning).close();
    expect(await borrowing.withLock('x', () => 'in')).toBe('in');
    expect(db.prepare('PRAGMA busy_timeout').all()).toEqual([{ timeout: 60_000 }]);
  });

  test("no step joins the user's transaction", async () => {
    const path = newPath();
    const db = new BorrowedDatabase(path);
    await using locks = createLocks(sqliteStore(db));
    await using rival = await connect(`file:${path}`);
    db.exec('CREATE TABLE mine (n); BEGIN; INSERT INTO mine VALUES (1)');
    await expect(locks.acquire('x', { waitMs: 1000 })).rejects.toThrow(/is in a transaction/);
    const later = locks.acquire('x');
    await sleep(20);
    db.exec('ROLLBACK');
    await using _lock = await later;
    expect(await rival.tryAcquire('x')).toBeNull();
    expect(db.prepare('SELECT n FROM mine').all()).toEqual([]);
  });

  test('a bad file, URL or database is refused at once', async () => {
    const path = newPath();
    writeFileSync(path, 'This is a letter, and long enough to be taken for a header.'.repeat(9));
    await expect(connect(`file:${path}`, { ttlMs: 600_000 })).rejects.toThrow(/not a database/);
    await expect(connect(`file:${tempFolder()}/no/locks.db`)).rejects.toThrow(/folder must exist/);
    for (const url of ['file:', 'file::memory:', 'file://locks.db'])
      await expect(connect(url)).rejects.toThrow(/must name a file/);
    await expect(connect(`file:${path}?mode=ro`)).rejects.toThrow(/Unknown option "mode"/);
    for (const wrong of [undefined, {}, path]) expect(() => sqliteStore(wrong)).toThrow(/db must be/);
  });
});
