import type { Subscriber } from '../../topology.ts';
import { Subscription } from '../subscription.ts';
import type { VouchedServer } from './vouched-server.ts';

/** A subscription on one of the primaries that answer. A Cluster passes each message to all its nodes, so any will do. */
export class RoamingSubscription {
  readonly #channel: string;
  readonly #subscriber: Subscriber;
  readonly #inCluster: boolean;
  #place: { readonly server: VouchedServer; readonly subscription: Subscription } | undefined;

  constructor(channel: string, subscriber: Subscriber, inCluster: boolean) {
    this.#channel = channel;
    this.#subscriber = subscriber;
    this.#inCluster = inCluster;
  }

  /** Moves to one of these, unless it is on one already. */
  keepOn(servers: readonly VouchedServer[]): void {
    const old = this.#place;
    const server = servers[Math.floor(Math.random() * servers.length)];
    if (!server || (old && servers.includes(old.server))) return;
    // In a Cluster, a message does not say which node it came from.
    const isPrimary = (): boolean => !this.#inCluster && server.covers(performance.now());
    this.#place = { server, subscription: new Subscription(server.route, this.#channel, this.#subscriber, isPrimary) };
    if (!old) return;
    old.subscription.close();
    this.#subscriber.down();
  }

  close(): void {
    this.#place?.subscription.close();
  }
}
