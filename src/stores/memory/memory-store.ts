import { ByName } from '../../by-name.ts';
import type {
  Answer,
  Claim,
  Run,
  Store,
  StoreContext,
  StoredClaim,
  StoredPage,
  StoredQueue,
  StoreLink,
} from '../../store.ts';
import { ClaimQueue, type Entry, type Grantor } from '../claim-queue.ts';

/** Locks for one process. Instances that are given the same store exclude each other. Works with fake timers. */
export function memoryStore(): Store {
  const memory = new Memory();
  return { open: (context) => new MemoryLink(memory, context) };
}

const FIRST_SWEEP = 1024;

/** The state that links share. Its clock is `performance.now()`, so a step of the wall clock changes nothing. */
class Memory implements Grantor {
  readonly queues = new ByName<ClaimQueue>();
  readonly runs = new Map<string, { token: number; freshUntil: number; keptUntil: number }>();
  readonly contexts = new Map<string, StoreContext>();
  /** Microseconds since 1970, so that tokens go on rising after a restart. */
  private nextToken = Date.now() * 1000;
  private readonly grants: Entry[] = [];
  private telling = false;
  private sweepAtSize = FIRST_SWEEP;

  reserve(count: number): number {
    this.nextToken += count;
    return this.nextToken - count;
  }

  granted(entry: Entry): void {
    this.grants.push(entry);
  }

  queueOf(name: string): ClaimQueue {
    let queue = this.queues.get(name);
    if (!queue) {
      this.makeRoom();
      queue = new ClaimQueue(this);
      this.queues.set(name, queue);
    }
    return queue;
  }

  /** Ends a step. Waiters are told only now, as they may take further steps at once. */
  commit<T>(name: string, queue: ClaimQueue, answer: T): T {
    if (queue.entries.size === 0) this.queues.delete(name);
    if (this.telling || this.grants.length === 0) return answer;
    this.telling = true;
    for (const { nonce, token } of this.grants) this.contextOf(nonce)?.granted(nonce, token);
    this.grants.length = 0;
    this.telling = false;
    return answer;
  }

  contextOf(nonce: string): StoreContext | undefined {
    return this.contexts.get(nonce.slice(0, nonce.indexOf('.')));
  }

  /** Nobody comes back for a claim or a record that has lapsed, so they are swept out whenever the store has doubled. */
  makeRoom(): void {
    if (this.queues.size + this.runs.size < this.sweepAtSize) return;
    const now = performance.now();
    for (const [name, run] of this.runs) if (run.keptUntil <= now) this.runs.delete(name);
    for (const [name, queue] of this.queues.entries()) {
      queue.sweep(now);
      if (queue.entries.size === 0) this.queues.delete(name);
    }
    this.sweepAtSize = Math.max(2 * (this.queues.size + this.runs.size), FIRST_SWEEP);
  }
}

class MemoryLink implements StoreLink {
  private readonly memory: Memory;
  private readonly context: StoreContext;

  constructor(memory: Memory, context: StoreContext) {
    this.memory = memory;
    this.context = context;
    memory.contexts.set(context.instance, context);
  }

  ready(): void {}

  acquire(claim: Claim): Answer {
    return this.step(claim.name, (queue, now) => queue.acquire(claim, this.context.owner, now));
  }

  renew(claim: Claim, extend: boolean): Answer {
    return this.step(claim.name, (queue, now) => queue.renew(claim, extend, now));
  }

  release(claim: Claim): boolean {
    return this.step(claim.name, (queue, now) => queue.release(claim.nonce, now));
  }

  detach(claim: Claim): boolean {
    return this.step(claim.name, (queue, now) => queue.detach(claim.nonce, now));
  }

  resume(claim: Claim, nonce: string): Answer {
    return this.step(claim.name, (queue, now) => queue.resume(claim, nonce, this.context.owner, now));
  }

  inspect(name: string, most: number): StoredQueue {
    return this.step(name, (queue, now) => queue.inspect(name, now, most, Date.now() - now));
  }

  list(prefix: string): StoredPage {
    const named = this.memory.queues.entries().filter(([name]) => name.startsWith(prefix));
    const queues = named.map(([name]) => this.inspect(name, Infinity)).filter((queue) => queue.holders.length > 0);
    return { queues, cursor: undefined };
  }

  revoke(name: string, { nonce }: StoredClaim, force: boolean): boolean {
    const found = this.step(name, (queue, now) => queue.revoke(nonce, force, now));
    if (found) this.memory.contextOf(nonce)?.revoked(nonce);
    return found;
  }

  record(name: string, token: number, freshMs: number, keepMs: number): void {
    if ((this.recall(name)?.token ?? 0) > token) return;
    const now = performance.now();
    this.memory.makeRoom();
    this.memory.runs.set(name, { token, freshUntil: now + freshMs, keptUntil: now + keepMs });
  }

  recall(name: string): Run | undefined {
    const now = performance.now();
    const run = this.memory.runs.get(name);
    return run && now < run.keptUntil ? { token: run.token, fresh: now < run.freshUntil } : undefined;
  }

  close(): void {
    this.memory.contexts.delete(this.context.instance);
  }

  private step<T>(name: string, apply: (queue: ClaimQueue, now: number) => T): T {
    const queue = this.memory.queueOf(name);
    return this.memory.commit(name, queue, apply(queue, performance.now()));
  }
}
