import type { Topology } from '../topology.ts';
import { BorrowedServer, type Loan } from './borrowed-server.ts';
import { Connection } from './connection.ts';
import { Subscription } from './subscription.ts';
import type { Route } from './wire.ts';

/** One server. Commands go through `loan` if there is one, and otherwise through a connection of our own. */
export function loneTopology(route: Route, keyPrefix: string, loan?: Loan): Topology {
  const server = loan ? new BorrowedServer(loan, route) : new Connection(route);
  let subscription: Subscription | undefined;
  let closed = false;
  return {
    kind: 'server',
    keyPrefix,
    ready: () => server.open(),
    locate: () => server,
    tagOf: () => '',
    homeTag: () => '',
    primaries: () => [server],
    refresh() {},
    vouchedAt: () => Infinity,
    subscribe(channel, subscriber) {
      if (!closed) subscription = new Subscription(route, channel, subscriber, () => true);
    },
    async close() {
      closed = true;
      subscription?.close();
      server.close();
    },
  };
}
