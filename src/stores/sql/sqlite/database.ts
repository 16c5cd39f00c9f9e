import { setTimeout as sleep } from 'node:timers/promises';
import type { Fields, Value } from '../dialect.ts';

/** What `node:sqlite`'s DatabaseSync and better-sqlite3's Database have in common. */
export interface SqliteDatabase {
  exec(sql: string): unknown;
  prepare(sql: string): SqliteStatement;
}

export interface SqliteStatement {
  all(...values: Value[]): unknown[];
  run(...values: Value[]): { changes: number | bigint };
}

/** How long the event loop may wait for another process's write. */
const BLOCKING_MS = 2;
/** How long a statement waits for the file, or for the end of the user's transaction, before the core is told. */
const PATIENCE_MS = 100;
/** A checkpoint waits for the disk, and renewals write the same pages again and again. */
const CHECKPOINT_PAGES = 8000;
const BUSY = /database is locked|database table is locked|locking protocol|connection is busy/;
const NESTED = /transaction within a transaction/;

/** Runs transactions on a synchronous connection without holding up the event loop or joining the user's own. */
export class Database {
  private readonly db: SqliteDatabase;
  private readonly borrowed: boolean;
  private readonly statements = new Map<string, SqliteStatement>();
  private configured = false;
  private closed = false;

  constructor(db: SqliteDatabase, borrowed: boolean) {
    this.db = db;
    this.borrowed = borrowed;
  }

  all(sql: string, ...values: Value[]): Fields[] {
    return this.prepare(sql).all(...values) as Fields[];
  }

  run(sql: string, ...values: Value[]): number {
    return Number(this.prepare(sql).run(...values).changes);
  }

  /** `work` is synchronous, so nothing else in this process can run inside the transaction. */
  async transact<T>(mode: 'DEFERRED' | 'IMMEDIATE', work: () => T): Promise<T> {
    const giveUpAt = performance.now() + PATIENCE_MS;
    for (;;) {
      if (this.closed) throw new Error('The store is closed');
      try {
        return this.borrowed ? this.onLoan(mode, work) : this.onOwn(mode, work);
      } catch (cause) {
        const nested = NESTED.test((cause as Error).message);
        if (!nested && !BUSY.test((cause as Error).message)) throw cause;
        if (performance.now() >= giveUpAt) {
          if (!nested) throw cause;
          throw new Error(
            'the SQLite connection is in a transaction: begin it once the lock is held, and keep it short',
          );
        }
      }
      await sleep(1);
    }
  }

  close(): void {
    this.closed = true;
    this.statements.clear();
  }

  private onOwn<T>(mode: string, work: () => T): T {
    if (!this.configured) {
      // Switching to WAL fails at once, whatever the timeout, while another process is doing the same.
      this.db.exec(`PRAGMA busy_timeout = ${BLOCKING_MS}; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL`);
      this.db.exec(`PRAGMA wal_autocheckpoint = ${CHECKPOINT_PAGES}`);
      this.configured = true;
    }
    return this.once(mode, work);
  }

  private onLoan<T>(mode: string, work: () => T): T {
    // Not kept prepared: SQLite reads this setting while it compiles the statement.
    const [theirs] = this.db.prepare('PRAGMA busy_timeout').all() as Fields[];
    this.db.exec(`PRAGMA busy_timeout = ${BLOCKING_MS}`);
    try {
      return this.once(mode, work);
    } finally {
      this.db.exec(`PRAGMA busy_timeout = ${Number(theirs?.timeout)}`);
    }
  }

  /** BEGIN fails inside the user's transaction, where a grant would be hidden from others and could be rolled back. */
  private once<T>(mode: string, work: () => T): T {
    this.run(`BEGIN ${mode}`);
    try {
      const result = work();
      this.run('COMMIT');
      return result;
    } catch (error) {
      try {
        this.db.exec('ROLLBACK');
      } catch {
        // Some errors, such as a full disk, have already ended the transaction.
      }
      throw error;
    }
  }

  private prepare(sql: string): SqliteStatement {
    let statement = this.statements.get(sql);
    if (!statement) {
      statement = this.db.prepare(sql);
      this.statements.set(sql, statement);
    }
    return statement;
  }
}
