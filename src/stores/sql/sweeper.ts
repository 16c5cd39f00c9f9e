import { setTimeout as sleep } from 'node:timers/promises';
import type { Table } from './table.ts';

/** A row that is used again within this long is kept, which saves a deletion and an insertion. */
const IDLE_MS = 1000;
const AFTER_WRITE_MS = 2000;
/** For what dead processes and old records leave. */
const ROUTINE_MS = 60_000;
const CLOSING_MS = 500;
const PAGE = 1000;

/** Deletes the rows of idle names in the background. A sweep that fails leaves its work to the next. */
export class Sweeper {
  private readonly table: Table;
  private timer: NodeJS.Timeout | undefined;
  private used = false;
  private soon = false;
  private sweeping = false;
  private closed = false;
  private wroteAt = 0;

  constructor(table: Table) {
    this.table = table;
  }

  wrote(): void {
    this.used = true;
    this.wroteAt = performance.now();
    if (!this.soon && !this.sweeping) this.plan(true);
  }

  /** A process may be too short-lived for the timer, so it also sweeps as it leaves. */
  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.timer);
    if (this.used) await Promise.race([this.sweep(0), sleep(CLOSING_MS, undefined, { ref: false })]);
  }

  private plan(soon: boolean): void {
    if (this.closed) return;
    this.soon = soon;
    clearTimeout(this.timer);
    // The jitter keeps processes that started together from all deleting the same rows.
    const delayMs = (soon ? AFTER_WRITE_MS : ROUTINE_MS) * (0.75 + Math.random() / 2);
    this.timer = setTimeout(() => void this.routine(), delayMs).unref();
  }

  private async routine(): Promise<void> {
    const startedAt = performance.now();
    this.sweeping = true;
    await this.sweep(IDLE_MS);
    this.sweeping = false;
    this.plan(this.wroteAt + IDLE_MS > startedAt);
  }

  private async sweep(idleMs: number): Promise<void> {
    try {
      let after: string | undefined;
      do after = await this.table.sweep(after, idleMs, PAGE);
      while (after !== undefined);
    } catch {
      // The steps report an outage, and `diagnose` a missing right.
    }
  }
}
