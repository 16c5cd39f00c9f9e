import type { Server } from '../../topology.ts';
import { Connection } from '../connection.ts';
import type { Route, Routes, Wire } from '../wire.ts';
import type { Identity, Seat } from './council.ts';

export interface Vouching {
  /** How long a check stays fresh. `Infinity` turns vouching off. */
  readonly freshMs: number;
  readonly inCluster: boolean;
  /** Asks for a check soon. */
  check(): void;
  /** Asks for the reports to be judged again. */
  judge(): void;
}

interface Held {
  readonly since: number;
  pass(): void;
  fail(error: Error): void;
}

/**
 * A primary that serves only while it is vouched for, so that it and its successor never serve at once.
 *
 * Two majorities share a witness, and a witness does not go back. So every check that vouched for the old primary was
 * sent before anyone saw the new one vouched for. A reply counts only if it came within `freshMs` of such a check, and
 * a process that knew the old primary sends nothing to the new one for `freshMs`. Without this, a holder could move to
 * the new primary while its key lapsed on the old one, which would then grant the lock to a waiter cut off with it.
 */
export class VouchedServer implements Server {
  readonly route: Route;
  seat: Seat;
  homeSlot: number;
  vouchedAt = -Infinity;
  usedAt = performance.now();
  /** Why the last attempt to connect failed. */
  error: Error | undefined;
  readonly #vouching: Vouching;
  readonly #connection: Connection;
  #identity: Identity | undefined;
  #usableAt: number;
  #held: Held[] = [];
  #closed = false;

  constructor(seat: Seat, routes: Routes, vouching: Vouching, isSuccessor: boolean) {
    this.seat = seat;
    this.homeSlot = seat.lastSlot;
    this.route = routes.primary(seat.endpoint);
    this.#vouching = vouching;
    this.#usableAt = isSuccessor && vouching.freshMs < Infinity ? Infinity : -Infinity;
    this.#connection = new Connection(this.route, { greet: (wire) => this.#identify(wire), lost: vouching.check });
  }

  get connects(): number {
    return this.#connection.connects;
  }

  get runId(): string | undefined {
    return this.#identity?.runId;
  }

  get isHolding(): boolean {
    return this.#held.length > 0;
  }

  /** Whether it may serve at this time. */
  covers(time: number): boolean {
    return time < this.vouchedAt + this.#vouching.freshMs && time >= this.#usableAt;
  }

  send(command: string[]): Promise<unknown> {
    if (this.#closed) return this.#connection.send(command);
    return this.#whenVouched(() => this.#connection.send(command).then(this.#confirm));
  }

  /** A process can be vouched for only once a connection has shown which one it is. */
  open(): void {
    this.#connection.open().then(
      () => {
        this.error = undefined;
      },
      (error: Error) => {
        this.error = error;
        this.failBefore(Infinity, () => error);
        this.#vouching.judge();
      },
    );
  }

  /** Takes in the latest verdict, and lets through, in order, what it covers. */
  update(): void {
    const now = performance.now();
    if (this.#identity) this.vouchedAt = Math.max(this.vouchedAt, this.seat.vouchedAt(this.#identity));
    if (this.#usableAt === Infinity && this.vouchedAt > -Infinity) this.#usableAt = now + this.#vouching.freshMs;
    if (now < this.#usableAt) return;
    for (const held of this.#takeBefore(this.vouchedAt + this.#vouching.freshMs)) held.pass();
  }

  failBefore(time: number, why: () => Error): void {
    let error: Error | undefined;
    for (const held of this.#takeBefore(time)) {
      error ??= why();
      held.fail(error);
    }
  }

  close(error: Error): void {
    this.#closed = true;
    this.#connection.close(error);
    this.failBefore(Infinity, () => error);
  }

  readonly #confirm = (reply: unknown): unknown => {
    if (this.#closed) throw new Error(`Redis at ${this.route.label} is no longer in use`);
    return this.#whenVouched(() => reply);
  };

  #whenVouched<T>(action: () => T): T | Promise<unknown> {
    const since = performance.now();
    // Checks stop while the topology is idle, and the first use after that finds the last one stale.
    this.usedAt = since;
    if (this.#held.length === 0 && this.covers(since)) return action();
    return new Promise((resolve, fail) => {
      this.#held.push({ since, pass: () => resolve(action()), fail });
      this.#vouching.check();
    });
  }

  #takeBefore(time: number): Held[] {
    const end = this.#held.findIndex(({ since }) => !(since < time));
    return this.#held.splice(0, end < 0 ? Infinity : end);
  }

  async #identify(wire: Wire): Promise<void> {
    const { freshMs, inCluster, judge } = this.#vouching;
    if (freshMs === Infinity) {
      this.vouchedAt = Infinity;
      return judge();
    }
    const [info, nodeId] = (await Promise.all([
      wire.send(['INFO', 'server']),
      inCluster ? wire.send(['CLUSTER', 'MYID']) : undefined,
    ])) as [string, string | undefined];
    const runId = /^run_id:(\w+)/m.exec(info)?.[1] ?? '';
    const uptimeMs = Number(/^uptime_in_seconds:(-?\d+)/m.exec(info)?.[1]) * 1_000;
    if (runId !== this.runId) {
      this.vouchedAt = -Infinity;
      // Replies that are still held came from the process that has gone.
      if (this.#identity) this.failBefore(Infinity, () => new Error(`Redis at ${this.route.label} has restarted`));
      this.#identity = { runId, nodeId, startedBy: performance.now() - uptimeMs + 1_000 };
    }
    judge();
  }
}
