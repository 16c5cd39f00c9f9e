import type { Subscriber } from '../topology.ts';
import { Connection, REDIAL_MS } from './connection.ts';
import { isRefusal } from './refusal.ts';
import type { Route } from './wire.ts';

/** A subscriber sends nothing by itself, so only a ping can show that its connection has gone silent. */
const PING_MS = 3_000;
const LONGEST_RETRY_MS = 250;
const REFUSED_RETRY_MS = 5_000;

/** Keeps one channel subscribed on one server, until it is closed. Its timers never keep the process alive. */
export class Subscription {
  readonly #connection: Connection;
  readonly #route: Route;
  readonly #subscriber: Subscriber;
  #timer: NodeJS.Timeout | undefined;
  #failures = 0;
  #closed = false;

  /** `isPrimary` says whether what this server publishes now can be believed. */
  constructor(route: Route, channel: string, subscriber: Subscriber, isPrimary: () => boolean) {
    this.#route = route;
    this.#subscriber = subscriber;
    this.#connection = new Connection(route, {
      greet: (wire) => wire.subscribe(channel, (text) => subscriber.message(text, isPrimary())),
      lost: (error) => this.#retry(error),
    });
    this.#open();
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#connection.close();
  }

  #open(): void {
    this.#timer = undefined;
    this.#connection.open().then(
      () => {
        if (this.#closed || this.#timer) return;
        this.#failures = 0;
        this.#timer = setInterval(() => this.#connection.send(['PING']).catch(() => {}), PING_MS).unref();
        this.#subscriber.up();
      },
      // An attempt that was really made has been through `lost` already.
      (error: Error) => this.#timer ?? this.#retry(error),
    );
  }

  #retry(error: Error): void {
    if (this.#closed) return;
    clearTimeout(this.#timer);
    const refused = isRefusal(error) && !this.#route.ended?.();
    const delayMs = refused ? REFUSED_RETRY_MS : Math.min(this.#failures++ * (REDIAL_MS + 5), LONGEST_RETRY_MS);
    this.#timer = setTimeout(() => this.#open(), delayMs).unref();
    this.#subscriber.down(refused ? error : undefined);
  }
}
