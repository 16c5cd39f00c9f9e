import { setTimeout as sleep } from 'node:timers/promises';
import type { Server } from '../topology.ts';
import { Connection } from './connection.ts';
import { clientEnded, commandError } from './refusal.ts';
import type { Route } from './wire.ts';

/** The user's client of one server. It is only read and sent through: a listener would change how it reports errors. */
export interface Loan extends Server {
  readonly isReady: boolean;
}

const POLL_MS = 5;
const PROBE_AT_POLL = 20;
const MOST_POLLS = 200;

/** Sends through the user's client, but never into its offline queue, where a command can stay for good. */
export class BorrowedServer implements Server {
  readonly #loan: Loan;
  readonly #route: Route;
  readonly #onError: (error: Error) => never;
  #waiting: Promise<void> | undefined;
  #closed = false;

  constructor(loan: Loan, route: Route) {
    this.#loan = loan;
    this.#route = route;
    this.#onError = (error) => {
      throw commandError(route.label, error);
    };
  }

  get connects(): number {
    return this.#loan.connects;
  }

  send(command: string[]): Promise<unknown> {
    if (!this.#waiting && this.#loan.isReady) return this.#loan.send(command).catch(this.#onError);
    return this.open().then(() => this.send(command));
  }

  open(): Promise<void> {
    this.#waiting ??= this.#untilReady().finally(() => {
      this.#waiting = undefined;
    });
    return this.#waiting;
  }

  close(): void {
    this.#closed = true;
  }

  /** The client does not say why it is not ready, so a connection with the same settings finds out. */
  async #untilReady(): Promise<void> {
    let failure: Error | undefined;
    const probe = new Connection(this.#route, { lost: (error) => (failure = error) });
    try {
      for (let polls = 0; !this.#loan.isReady; polls++) {
        if (this.#route.ended?.()) throw clientEnded();
        if (failure) throw failure;
        if (polls === MOST_POLLS || this.#closed)
          throw new Error(`The client of ${this.#route.label} is not connected`);
        if (polls === PROBE_AT_POLL) probe.open().catch(() => {});
        await sleep(POLL_MS);
      }
    } finally {
      probe.close();
    }
  }
}
