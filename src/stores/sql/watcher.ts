import { setTimeout as sleep } from 'node:timers/promises';
import type { StoreContext } from '../../store.ts';
import type { Entry } from '../claim-queue.ts';
import type { Push } from './dialect.ts';
import { decodeQueue } from './format.ts';
import type { Guesses } from './guesses.ts';

/** The pause between polls is a quarter of the time since anything moved, within these bounds. */
const SHORTEST_PAUSE_MS = 1;
const LONGEST_PAUSE_MS = 12;
/** Where grants are pushed, polling only makes up for a notice that was lost. */
const BACKSTOP_MS = 500;
const PAGE = 500;
/** With more names than this, polling leaves most of the time for other work. */
const FEW = 50;
/** With more than this, it leaves more in proportion, since their check-ins need the time and show grants too. */
const MANY = 10_000;

/** Wakes this link's waiting claims when a row shows them granted. One poll serves all of them. */
export class Watcher {
  /** The last version seen of each row in which this link waits. */
  private readonly watches = new Map<string, number>();
  private readonly guesses: Guesses;
  private readonly context: StoreContext;
  private readonly push: Push | undefined;
  private readonly prefix: string;
  private timer: NodeJS.Timeout | undefined;
  private dueAt = Infinity;
  private polling = false;
  private movedAt = 0;

  constructor(guesses: Guesses, context: StoreContext, push: Push | undefined) {
    this.guesses = guesses;
    this.context = context;
    this.push = push;
    this.prefix = `${context.instance}.`;
  }

  /** Takes in the committed queue of a key, and answers whether it showed a grant or a revocation. */
  see(key: string, version: number, entries: readonly Entry[]): boolean {
    const watched = this.watches.get(key);
    if (watched !== undefined && version <= watched) return false;
    const own = entries.filter(({ nonce }) => nonce.startsWith(this.prefix));
    if (own.every(({ token }) => token)) this.watches.delete(key);
    else {
      this.watches.set(key, version);
      this.movedAt = performance.now();
      this.plan(0);
    }
    const news = own.filter(({ token, revoked }) => revoked || (token && watched !== undefined));
    for (const { nonce, token, revoked } of news) {
      if (revoked) this.context.revoked(nonce);
      else this.context.granted(nonce, token);
    }
    return news.length > 0;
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
    this.dueAt = Infinity;
    // So many are left to their own check-ins, which also make up for a lost notice.
    if (this.push?.live && this.watches.size > PAGE) return this.plan(0);
    this.polling = true;
    const keys = [...this.watches.keys()];
    let restMs = 0;
    try {
      for (let start = 0; start < keys.length && this.watches.size > 0; start += PAGE) {
        if (restMs > 0) await sleep(restMs, undefined, { ref: false });
        const startedAt = performance.now();
        const news = await this.pollPage(keys.slice(start, start + PAGE));
        restMs = news || keys.length <= FEW ? 0 : 3 * Math.max(keys.length / MANY, 1) * (performance.now() - startedAt);
      }
    } catch {
      // The waiters' own check-ins report an outage.
      restMs = 100;
    }
    this.polling = false;
    this.plan(restMs);
  }

  private async pollPage(keys: string[]): Promise<boolean> {
    const versions = keys.map((key) => this.watches.get(key));
    const { rows } = await this.guesses.read(keys);
    let news = false;
    keys.forEach((key, index) => {
      const version = versions[index];
      // A step has seen the row since the poll was sent.
      if (version === undefined || this.watches.get(key) !== version) return;
      const row = rows.get(key);
      if (!row) this.watches.delete(key);
      else if (row.version > version) {
        this.guesses.note(row);
        news = this.see(key, row.version, decodeQueue(row.state)) || news;
      }
    });
    return news;
  }
}
