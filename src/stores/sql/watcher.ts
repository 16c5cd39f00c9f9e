import type { StoreContext } from '../../store.ts';
import type { Entry } from '../claim-queue.ts';
import type { Push } from './dialect.ts';
import { decodeQueue } from './format.ts';
import type { Guesses } from './guesses.ts';
import type { Table } from './table.ts';

/** The pause between polls is a quarter of the time since anything moved, within these bounds. */
const SHORTEST_PAUSE_MS = 1;
const LONGEST_PAUSE_MS = 12;
/** Where grants are pushed, polling only makes up for a notice that was lost. */
const BACKSTOP_MS = 500;
const PAGE = 500;
/** A hold this short is released on the strength of the row that showed its grant. */
const FRESH_MS = 3;

interface Watch {
  readonly version: number;
  readonly nonces: ReadonlySet<string>;
}

/** Wakes this link's waiting claims when a row shows them granted. One poll serves all of them. */
export class Watcher {
  private readonly watches = new Map<string, Watch>();
  private readonly table: Table;
  private readonly guesses: Guesses;
  private readonly context: StoreContext;
  private readonly push: Push | undefined;
  private readonly prefix: string;
  private timer: NodeJS.Timeout | undefined;
  private dueAt = Infinity;
  private polling = false;
  private movedAt = 0;

  constructor(table: Table, guesses: Guesses, context: StoreContext, push: Push | undefined) {
    this.table = table;
    this.guesses = guesses;
    this.context = context;
    this.push = push;
    this.prefix = `${context.instance}.`;
  }

  /** Takes in the committed queue of a key, and answers whether other links have claims in it. */
  see(key: string, version: number, entries: readonly Entry[]): boolean {
    const watch = this.watches.get(key);
    if (watch && version <= watch.version) return true;
    const own = entries.filter(({ nonce }) => nonce.startsWith(this.prefix));
    const waiting = own.filter(({ token }) => !token);
    if (waiting.length === 0) this.watches.delete(key);
    else {
      this.watches.set(key, { version, nonces: new Set(waiting.map(({ nonce }) => nonce)) });
      this.movedAt = performance.now();
      this.plan(0);
    }
    for (const { nonce, token, revoked } of own) {
      if (revoked) this.context.revoked(nonce);
      else if (token && watch?.nonces.has(nonce)) this.context.granted(nonce, token);
    }
    return own.length < entries.length;
  }

  close(): void {
    this.watches.clear();
    clearTimeout(this.timer);
  }

  private plan(leastMs: number): void {
    if (this.polling || this.watches.size === 0) return;
    const now = performance.now();
    const quietMs = Math.min(Math.max((now - this.movedAt) / 4, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    const pauseMs = Math.max(this.push?.live ? BACKSTOP_MS : quietMs, leastMs);
    if (now + pauseMs >= this.dueAt) return;
    this.dueAt = now + pauseMs;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.poll(), pauseMs).unref();
  }

  private async poll(): Promise<void> {
    this.polling = true;
    this.dueAt = Infinity;
    const startedAt = performance.now();
    const watched = [...this.watches];
    let leastMs = 0;
    try {
      for (let start = 0; start < watched.length; start += PAGE)
        await this.pollPage(watched.slice(start, start + PAGE));
      // However many names are waited for, polling leaves most of the time for other work.
      if (watched.length > PAGE / 10) leastMs = 3 * (performance.now() - startedAt);
    } catch {
      // The waiters' own check-ins report an outage.
      leastMs = 100;
    }
    this.polling = false;
    this.plan(leastMs);
  }

  private async pollPage(page: [key: string, watch: Watch][]): Promise<void> {
    const sentAt = performance.now();
    const snapshot = await this.table.read(page.map(([key]) => key));
    this.guesses.learn(snapshot, sentAt);
    for (const [key, watch] of page) {
      // A step has seen the row since the poll was sent.
      if (this.watches.get(key) !== watch) continue;
      const row = snapshot.rows.get(key);
      if (!row) this.watches.delete(key);
      else if (row.version > watch.version) {
        this.guesses.note(row, FRESH_MS);
        this.see(key, row.version, decodeQueue(row.state));
      }
    }
  }
}
