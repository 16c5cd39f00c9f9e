import { ByName } from '../by-name.ts';
import { Chain } from '../chain.ts';
import { LocksClosedError } from '../errors.ts';
import type { Step, Store, StoreLink } from '../store.ts';
import { Caller } from './caller.ts';
import type { Errand } from './errand.ts';
import { Events } from './events.ts';
import type { Source } from './grant.ts';
import type { Hold } from './hold.ts';
import type { Lease } from './lease.ts';
import { Line } from './line.ts';
import { RELEASE_PATIENCE_MS } from './release.ts';
import { Roster } from './roster.ts';
import type { Terms } from './terms.ts';
import { Throttle } from './throttle.ts';
import { type Timed, Timers } from './timers.ts';

/** `host:pid`. The built-in modules are fetched here, on first use, to keep them out of the time that an import takes. */
export function processName(): string {
  return `${process.getBuiltinModule('node:os').hostname()}:${process.pid}`;
}

/** What the callers, claims and holds of one instance share: the store's link, the timer, and who is where. */
export class Engine implements Source {
  readonly ttlMs: number;
  readonly processName = processName();
  readonly noncePrefix: string;
  readonly link: StoreLink;
  readonly events = new Events();
  readonly timers = new Timers();
  readonly throttle = new Throttle();
  readonly lines = new ByName<Line>();
  /** By the number in their nonce. */
  readonly leases = new Roster<Lease>();
  /** Steps outside any lease that still await the store. */
  readonly errands = new Chain<Errand>();
  /** Releases that somebody still waits for. */
  releasing = 0;
  roundTripMs = 0;
  closing = false;
  closed = false;
  private onIdle: (() => void) | undefined = undefined;

  constructor(store: Store, ttlMs: number, owner: string) {
    // Hex, so that a generated id never starts with a dash, which a command line would take for a flag.
    const instance = process.getBuiltinModule('node:crypto').randomBytes(8).toString('hex');
    this.ttlMs = ttlMs;
    this.noncePrefix = `${instance}.`;
    this.link = store.open({
      instance,
      owner,
      ttlMs,
      granted: (nonce, token) => this.leaseOf(nonce)?.wake(token),
      revoked: (nonce) => this.leaseOf(nonce)?.lose('revoked'),
      wake: (nonce) => this.leaseOf(nonce)?.wake(0),
      wakeAll: () => {
        for (const lease of this.leases.toArray()) lease.wake(0);
      },
      warn: (code, message) => this.events.warn(code, message),
    });
  }

  take(name: string, terms: Terms, startedAt: number, now: number): Step<Hold | null> {
    if (this.closing) return Promise.reject(new LocksClosedError());
    if (terms.signal?.aborted) return Promise.reject(terms.signal.reason);
    let line = this.lines.get(name);
    if (!line) {
      line = new Line(this, name);
      this.lines.set(name, line);
    }
    return new Caller(line, terms, startedAt).wait(now);
  }

  inUse(name: string): boolean {
    return this.lines.get(name) !== undefined;
  }

  checkOpen(): void {
    if (this.closing) throw new LocksClosedError();
  }

  checkIdle(): void {
    if (this.onIdle && this.leases.size === 0 && this.releasing === 0) this.onIdle();
  }

  /** A holder that outlasts both waits keeps its claim until that lapses: it may still be working. */
  async close(timeoutMs: number): Promise<void> {
    this.closing = true;
    const error = new LocksClosedError();
    for (const [, line] of this.lines.entries()) line.open?.fail(error);
    for (const lease of this.leases.toArray().reverse()) lease.party.fail(error);

    await this.idle(timeoutMs);
    for (const lease of this.leases.toArray()) lease.lose('closed');
    await this.idle(RELEASE_PATIENCE_MS);
    for (const lease of this.leases.toArray()) this.leases.delete(lease);
    this.closed = true;
    await this.idle(RELEASE_PATIENCE_MS);

    for (const errand of this.errands.toArray()) errand.fail(error);
    this.timers.stop();
    await this.link.close();
  }

  private idle(limitMs: number): Promise<void> {
    return new Promise((resolve) => {
      const limit: Timed = { at: 0, slot: -1, fire: () => this.onIdle?.() };
      this.onIdle = () => {
        this.onIdle = undefined;
        this.timers.clear(limit);
        resolve();
      };
      this.timers.set(limit, performance.now() + limitMs);
      this.checkIdle();
    });
  }

  private leaseOf(nonce: string): Lease | undefined {
    return nonce.startsWith(this.noncePrefix)
      ? this.leases.get(Number(nonce.slice(this.noncePrefix.length)))
      : undefined;
  }
}
