import type {
  Answer,
  Claim,
  Finding,
  Run,
  StoreContext,
  StoredClaim,
  StoredPage,
  StoredQueue,
  StoreLink,
} from '../../store.ts';
import { Backlog } from './backlog.ts';
import type { Dialect, Row, Write } from './dialect.ts';
import { Draft } from './draft.ts';
import { keyOf, nameOf, QUEUE, RUN } from './format.ts';
import { Guesses } from './guesses.ts';
import { Lanes } from './lanes.ts';
import { Renewer } from './renewer.ts';
import { Swapper } from './swapper.ts';
import { Sweeper } from './sweeper.ts';
import { Table } from './table.ts';
import { Watcher } from './watcher.ts';

const LIST_PAGE = 1000;

/** The store contract on any SQL database: one row for each name holds its queue, and changes by compare-and-swap. */
export class SqlLink implements StoreLink {
  private readonly dialect: Dialect;
  private readonly context: StoreContext;
  private readonly table: Table;
  private readonly guesses: Guesses;
  private readonly lanes: Lanes;
  private readonly backlog: Backlog;
  private readonly watcher: Watcher;
  private readonly sweeper: Sweeper;
  private readonly pushed = (row: Row): void => this.guesses.note(row);

  constructor(dialect: Dialect, context: StoreContext) {
    this.dialect = dialect;
    this.context = context;
    this.table = new Table(dialect);
    this.guesses = new Guesses(this.table);
    this.lanes = new Lanes(async (batch) => {
      const rest = await renewer.serve(batch);
      if (rest.length > 0) await swapper.serve(rest);
    });
    const renewer = new Renewer(this.table, this.lanes, this.guesses, context.instance);
    const swapper = new Swapper(this.table, this.lanes, this.guesses, {
      around: (draft) => this.backlog.refill(draft),
      settled: (draft, write) => this.settled(draft, write),
    });
    this.backlog = new Backlog(context);
    this.watcher = new Watcher(this.guesses, context, dialect.push);
    this.sweeper = new Sweeper(this.table);
  }

  async ready(): Promise<void> {
    await this.guesses.read([]);
  }

  acquire(claim: Claim): Promise<Answer> {
    this.dialect.push?.listen(this.pushed);
    return this.lanes.submit(keyOf(QUEUE, claim.name), true, (draft) => this.backlog.acquire(draft, claim));
  }

  renew(claim: Claim, extend: boolean): Promise<Answer> {
    const apply = (draft: Draft) => this.backlog.renew(draft, claim, extend);
    return this.lanes.submit(keyOf(QUEUE, claim.name), false, apply, extend ? claim : undefined);
  }

  release(claim: Claim): Promise<boolean> {
    const key = keyOf(QUEUE, claim.name);
    this.backlog.forget(key, claim.nonce);
    return this.lanes.submit(key, false, (draft) => this.backlog.release(draft, claim));
  }

  detach(claim: Claim): Promise<boolean> {
    return this.step(QUEUE, claim.name, ({ queue, now }) => queue.detach(claim.nonce, now));
  }

  resume(claim: Claim, nonce: string): Promise<Answer> {
    this.dialect.push?.listen(this.pushed);
    return this.step(QUEUE, claim.name, ({ queue, now }) => queue.resume(claim, nonce, this.context.owner, now));
  }

  inspect(name: string, most: number): Promise<StoredQueue> {
    return this.step(QUEUE, name, ({ queue, now }) => queue.inspect(name, now, most));
  }

  async list(prefix: string, cursor: string | undefined): Promise<StoredPage> {
    const start = keyOf(QUEUE, prefix);
    const found = await this.table.scan(start, cursor ?? start, LIST_PAGE + 1);
    const queues: StoredQueue[] = [];
    for (const fields of found.slice(0, LIST_PAGE)) {
      const row = { key: String(fields.name), version: 0, state: String(fields.state), expiresAt: 0, reservedUntil: 0 };
      // The draft is not written, so a waiter behind a lapsed claim is shown with a token that it may not get.
      const { queue, now } = new Draft(row.key, row, Number(fields.now), 0);
      const shown = queue.inspect(nameOf(row.key), now, Infinity);
      if (shown.holders.length > 0) queues.push(shown);
    }
    const next = found[LIST_PAGE];
    return { queues, cursor: next && String(next.name) };
  }

  revoke(name: string, { nonce }: StoredClaim, force: boolean): Promise<boolean> {
    return this.step(QUEUE, name, ({ queue, now, notices }) => {
      const found = queue.revoke(nonce, force, now);
      if (found) notices.push([nonce, 0]);
      return found;
    });
  }

  record(name: string, token: number, freshMs: number, keepMs: number): Promise<void> {
    return this.lanes.submit(keyOf(RUN, name), true, (draft) => draft.record(token, freshMs, keepMs));
  }

  recall(name: string): Promise<Run | undefined> {
    return this.step(RUN, name, (draft) => draft.recall());
  }

  async diagnose(): Promise<Finding[]> {
    const { dialect } = this;
    await this.ready();
    const findings = await this.table.run(() => dialect.diagnose());
    try {
      // Taking a lock proves the other three rights.
      await dialect.remove([]);
      return [...findings, { topic: 'permissions', detail: `can use ${dialect.table}` }];
    } catch (error) {
      if (dialect.classify(error) !== 'denied') throw error;
      const remedy = `Grant DELETE on ${dialect.table}, or the rows of idle names will pile up`;
      return [...findings, { topic: 'permissions', detail: (error as Error).message, remedy }];
    }
  }

  async close(): Promise<void> {
    this.watcher.close();
    await this.sweeper.close();
    this.dialect.close();
  }

  private step<T>(kind: string, name: string, apply: (draft: Draft) => T): Promise<T> {
    return this.lanes.submit(keyOf(kind, name), false, apply);
  }

  private settled(draft: Draft, write: Write | undefined): void {
    if (write) this.sweeper.wrote();
    if (!draft.key.startsWith(QUEUE)) return;
    this.backlog.settle(draft);
    // The watcher would miss a claim that queued and was granted in this one batch, or was removed by force.
    for (const [nonce, token] of draft.notices) {
      if (!nonce.startsWith(`${this.context.instance}.`)) continue;
      if (token) this.context.granted(nonce, token);
      else this.context.revoked(nonce);
    }
    this.watcher.see(draft.key, (write ?? draft.row)?.version ?? Infinity, draft.queue.entries.toArray());
  }
}
