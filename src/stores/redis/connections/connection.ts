import type { Server } from '../topology.ts';
import { checkLogin, clientEnded, commandError, connectionError } from './refusal.ts';
import type { Route, Wire } from './wire.ts';

/** Silence is counted in ticks, not read from a clock, so that a stall of this process is not blamed on the server. */
const TICK_MS = 200;
const SILENT_TICKS = 10;
const OPENING_TICKS = 20;
/** After a failed attempt, commands fail with its error for this long. */
export const REDIAL_MS = 50;

export interface ConnectionHooks {
  /** Runs on each new socket, before any other command. */
  greet?(wire: Wire): Promise<unknown>;
  /** A socket was lost, or could not be opened. */
  lost?(error: Error): void;
}

/** What lasts as long as one socket. */
interface Attempt {
  readonly wire: Wire;
  readonly opened: Promise<void>;
  readonly fail: (error: Error) => void;
  readonly watchdog: NodeJS.Timeout;
  readonly onReply: (reply: unknown) => unknown;
  readonly onError: (error: Error) => never;
  isOpen: boolean;
  unanswered: number;
  silentTicks: number;
  error?: Error;
}

/** A connection of our own. It is made when it is needed, and dropped when it fails or goes silent. */
export class Connection implements Server {
  connects = 0;
  readonly #route: Route;
  readonly #hooks: ConnectionHooks;
  #attempt: Attempt | undefined;
  #failure: { error: Error; until: number } | undefined;

  constructor(route: Route, hooks: ConnectionHooks = {}) {
    this.#route = route;
    this.#hooks = hooks;
  }

  send(command: string[]): Promise<unknown> {
    const attempt = this.#attempt;
    if (!attempt?.isOpen) return this.open().then(() => this.send(command));
    attempt.unanswered++;
    return attempt.wire.send(command).then(attempt.onReply, attempt.onError);
  }

  /** All callers get one promise, so commands that wait for it keep their order. */
  open(): Promise<void> {
    if (this.#attempt) return this.#attempt.opened;
    if (this.#failure && performance.now() < this.#failure.until) return Promise.reject(this.#failure.error);
    if (this.#route.ended?.()) return Promise.reject(clientEnded());
    this.#attempt = this.#dial();
    return this.#attempt.opened;
  }

  close(error = new Error(`The connection to Redis at ${this.#route.label} is closed`)): void {
    if (this.#attempt) this.#end(this.#attempt, error);
    this.#failure = { error, until: Infinity };
  }

  #dial(): Attempt {
    const { label } = this.#route;
    const lost = (error: Error): void => this.#lose(attempt, connectionError(label, error));
    const wire = this.#route.dial(lost);
    let fail!: (error: Error) => void;
    const opened = new Promise<void>((resolve, reject) => {
      fail = reject;
      wire
        .open()
        .then(() => Promise.all([checkLogin(wire), this.#hooks.greet?.(wire)]))
        .then(() => resolve(), lost);
    });
    const answered = (): void => {
      attempt.unanswered--;
      attempt.silentTicks = 0;
    };
    const attempt: Attempt = {
      wire,
      opened,
      fail,
      watchdog: setInterval(() => this.#watch(attempt), TICK_MS).unref(),
      onReply: (reply) => {
        answered();
        return reply;
      },
      onError: (error) => {
        answered();
        throw attempt.error ?? commandError(label, error);
      },
      isOpen: false,
      unanswered: 0,
      silentTicks: 0,
    };
    // The first reaction to `opened`, so no later command can pass those that waited.
    opened.then(
      () => {
        attempt.isOpen = true;
        attempt.silentTicks = 0;
      },
      () => {},
    );
    return attempt;
  }

  #watch(attempt: Attempt): void {
    if (this.#route.ended?.()) {
      this.#lose(attempt, clientEnded());
    } else if (!attempt.isOpen || attempt.unanswered > 0) {
      const limit = attempt.isOpen ? SILENT_TICKS : OPENING_TICKS;
      if (++attempt.silentTicks <= limit) return;
      this.#lose(attempt, new Error(`Redis at ${this.#route.label} has not answered for ${limit * TICK_MS} ms`));
    }
  }

  #lose(attempt: Attempt, error: Error): void {
    if (attempt !== this.#attempt) return;
    if (attempt.isOpen) this.connects++;
    else this.#failure = { error, until: performance.now() + REDIAL_MS };
    this.#end(attempt, error);
    this.#hooks.lost?.(error);
  }

  #end(attempt: Attempt, error: Error): void {
    this.#attempt = undefined;
    attempt.error = error;
    attempt.fail(error);
    clearInterval(attempt.watchdog);
    attempt.wire.destroy();
  }
}
