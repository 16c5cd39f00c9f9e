/** A driver's pool. */
export interface Lender<C> {
  take(): Promise<C>;
  giveBack(connection: C): void;
  /** Closes the connection at once, even if the server is silent. */
  discard(connection: C): void;
  /** Whether a connection is still of use after this error. */
  survives(error: unknown): boolean;
}

interface Taker<C> {
  resolve(connection: C): void;
  reject(error: unknown): void;
}

const LEAST_PATIENCE_MS = 1000;
const MOST_PATIENCE_MS = 2000;
const MOST_SLOWNESS = 16;
/** Patience returns to normal after this many times itself with no slow statement. */
const RECOVERY = 10;

/** Borrows a connection for one statement at a time, and gets rid of those that have gone silent. */
export class Connections<C extends object> {
  private readonly lender: Lender<C>;
  private readonly patienceMs: number;
  private readonly takers = new Set<Taker<C>>();
  private readonly answeredAt = new WeakMap<C, number>();
  private readonly aborts = new Set<(error: Error) => void>();
  /** When the last statement that got no reply was sent, and when we gave up on it. */
  private silentAt = -Infinity;
  private gaveUpAt = -Infinity;
  /** Doubles while statements keep timing out, so that a database that is only slow is still usable. */
  private slowness = 1;
  private slowAt = -Infinity;
  private closed = false;

  constructor(lender: Lender<C>, ttlMs: number) {
    this.lender = lender;
    // Short enough that a renewal lost on a dead connection can be sent again within the lease.
    this.patienceMs = Math.min(Math.max(ttlMs / 5, LEAST_PATIENCE_MS), MOST_PATIENCE_MS);
  }

  async use<T>(statement: (connection: C) => Promise<T>): Promise<T> {
    const connection = await this.take();
    const startedAt = performance.now();
    // Only time restores it: a quick read says nothing of how long the next commit will take.
    if (startedAt - this.slowAt > RECOVERY * this.patienceMs) this.slowness = 1;
    try {
      const result = await this.within(this.patienceMs * this.slowness, 'no reply came', statement(connection));
      const now = performance.now();
      if (now - startedAt > this.patienceMs) this.slowAt = now;
      this.answeredAt.set(connection, now);
      this.lender.giveBack(connection);
      // The pool may be making a new connection for a taker, which takes far longer than this one needs to come back.
      if (this.takers.size > 0) this.request();
      return result;
    } catch (error) {
      if (error instanceof Silence && startedAt > this.gaveUpAt) {
        this.silentAt = startedAt;
        this.gaveUpAt = this.slowAt = performance.now();
        this.slowness = Math.min(this.slowness * 2, MOST_SLOWNESS);
      }
      if (this.lender.survives(error)) this.lender.giveBack(connection);
      else this.lender.discard(connection);
      throw error;
    }
  }

  close(): void {
    this.closed = true;
    for (const abort of this.aborts) abort(new Error('The store is closed'));
  }

  private async take(): Promise<C> {
    if (this.closed) throw new Error('The store is closed');
    let taker!: Taker<C>;
    const taken = new Promise<C>((resolve, reject) => {
      taker = { resolve, reject };
    });
    this.takers.add(taker);
    this.request();
    try {
      return await this.within(this.patienceMs, 'no connection came from the pool', taken);
    } finally {
      this.takers.delete(taker);
    }
  }

  /** What arrives goes to whoever waits now, so a taker that gave up has still kept our place in a busy pool's queue. */
  private request(): void {
    const next = (): Taker<C> | undefined => {
      const [taker] = this.takers;
      if (taker) this.takers.delete(taker);
      return taker;
    };
    // What silenced one connection, such as a firewall or a failover, has likely silenced those that lay idle. One that
    // we have never used is known to be among them if the pool has it before any I/O could have been done.
    let strangersAreStale = performance.now() < this.gaveUpAt + this.patienceMs;
    if (strangersAreStale) {
      setImmediate(() => {
        strangersAreStale = false;
      });
    }
    const arrived = (connection: C): void => {
      const answeredAt = this.answeredAt.get(connection);
      if (answeredAt === undefined ? strangersAreStale : answeredAt < this.silentAt) {
        this.lender.discard(connection);
        if (this.takers.size > 0) this.request();
        return;
      }
      if (answeredAt === undefined) this.answeredAt.set(connection, performance.now());
      const taker = next();
      if (taker) taker.resolve(connection);
      else this.lender.giveBack(connection);
    };
    this.lender.take().then(arrived, (error) => next()?.reject(error));
  }

  private within<T>(limitMs: number, problem: string, promise: Promise<T>): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const end =
        <V>(settle: (value: V) => void) =>
        (value: V) => {
          clearTimeout(timer);
          this.aborts.delete(abort);
          settle(value);
        };
      const abort = end(reject);
      // After a stall, timers run before the replies that came meanwhile are read.
      const timer = setTimeout(() => setImmediate(abort, new Silence(`${problem} in ${limitMs} ms`)), limitMs);
      this.aborts.add(abort);
      promise.then(end(resolve), abort);
    });
  }
}

class Silence extends Error {}
