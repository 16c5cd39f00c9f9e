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
import type { Dialect, Row, Write } from './dialect.ts';
import { Draft } from './draft.ts';
import { keyOf, nameOf, QUEUE, RUN } from './format.ts';
import { Swapper } from './swapper.ts';
import { Sweeper } from './sweeper.ts';
import { Table } from './table.ts';
import { Watcher } from './watcher.ts';

const LIST_PAGE = 1000;
/** A waiter's renewal changes a row and is not pushed. */
const PUSHED_FRESH_MS = 500;

/** The store contract on any SQL database: one row for each name holds its queue, and changes by compare-and-swap. */
export class SqlLink implements StoreLink {
  private readonly dialect: Dialect;
  private readonly context: StoreContext;
  private readonly table: Table;
  private readonly swapper: Swapper;
  private readonly watcher: Watcher;
  private readonly sweeper: Sweeper;
  private readonly pushed = (row: Row): void => this.swapper.guesses.note(row, PUSHED_FRESH_MS);

  constructor(dialect: Dialect, context: StoreContext) {
    this.dialect = dialect;
    this.context = context;
    this.table = new Table(dialect);
    this.swapper = new Swapper(this.table, (draft, write) => this.settled(draft, write));
    this.watcher = new Watcher(this.table, this.swapper.guesses, context, dialect.push);
    this.sweeper = new Sweeper(this.table);
  }

  async ready(): Promise<void> {
    await this.table.read([]);
  }

  acquire(claim: Claim): Promise<Answer> {
    this.dialect.push?.listen(this.pushed);
    const apply = ({ queue, now }: Draft) => queue.acquire(claim, this.context.owner, now);
    return this.swapper.lanes.submit(keyOf(QUEUE, claim.name), true, apply);
  }

  renew(claim: Claim, extend: boolean): Promise<Answer> {
    return this.step(QUEUE, claim.name, ({ queue, now }) => queue.renew(claim, extend, now));
  }

  release(claim: Claim): Promise<boolean> {
    return this.step(QUEUE, claim.name, ({ queue, now }) => queue.release(claim.nonce, now));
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
    // The drafts are not written, so a waiter behind a lapsed claim is shown with a token that it may not get.
    const queues = found
      .slice(0, LIST_PAGE)
      .map(([row, now]) => new Draft(row.key, row, now, 0).queue.inspect(nameOf(row.key), now, Infinity));
    return { queues: queues.filter(({ holders }) => holders.length > 0), cursor: found[LIST_PAGE]?.[0].key };
  }

  revoke(name: string, { nonce }: StoredClaim, force: boolean): Promise<boolean> {
    return this.step(QUEUE, name, ({ queue, now, notices }) => {
      const found = queue.revoke(nonce, force, now);
      if (found) notices.push([nonce, 0]);
      return found;
    });
  }

  record(name: string, token: number, freshMs: number, keepMs: number): Promise<void> {
    return this.swapper.lanes.submit(keyOf(RUN, name), true, (draft) => draft.record(token, freshMs, keepMs));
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
    return this.swapper.lanes.submit(keyOf(kind, name), false, apply);
  }

  private settled(draft: Draft, write: Write | undefined): boolean {
    if (write) this.sweeper.wrote();
    if (!draft.key.startsWith(QUEUE)) return false;
    // The watcher would miss a claim that queued and was granted in this one batch, or was removed by force.
    for (const [nonce, token] of draft.notices) {
      if (!nonce.startsWith(`${this.context.instance}.`)) continue;
      if (token) this.context.granted(nonce, token);
      else this.context.revoked(nonce);
    }
    return this.watcher.see(draft.key, (write ?? draft.row)?.version ?? Infinity, draft.queue.entries.toArray());
  }
}
