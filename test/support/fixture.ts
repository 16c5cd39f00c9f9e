import type { Store } from '../../src/store.ts';
import type { Lack } from '../../src/testing/index.ts';
import type { Server } from './processes.ts';
import { startProxy, type TcpProxy } from './proxy.ts';

/**
 * How the shared suites and the fault run use one kind of store. Each file in ./stores exports one or more. They run
 * outside the test runner too, so they must not import it.
 */
export interface Fixture {
  /** As `npm run faults -- --store` takes it. */
  readonly name: string;
  /** Starts servers of its own. A store with a recovery grace uses `graceMs`. */
  start(settings: { graceMs: number }): Promise<Deployment>;
}

export interface Deployment {
  /** For `connect(url, options)`, in this process or another. */
  readonly url: string;
  /** The store's own options, as plain JSON. The suites add `ttlMs`, `owner` and `reentrant`. */
  readonly options: object;
  /** A store on these servers, whose links close their own connections: `openStore(parseAddress(url), options)`. */
  store(): Store | Promise<Store>;
  readonly lacks?: readonly Lack[];
  /** A way to the servers for one client, through proxies of its own. See `routeTo`. */
  route?(): Promise<Route>;
  /** With no `route`, as clients learn these addresses from the servers: the fault run redirects their sockets. */
  readonly ports?: readonly number[];
  /** Makes the whole store unusable: servers killed, and servers frozen. */
  readonly outages?: { readonly stopped?: Fault; readonly frozen?: Fault };
  /** What the fault run does to the servers, one at a time. Only what the store promises to survive. */
  readonly faults?: Readonly<Record<string, Fault>>;
  stop(): Promise<void>;
}

/**
 * Does the harm, and returns what mends it: that resolves once the servers are fit for the next fault. `random` is
 * seeded, and gives numbers from 0 up to 1.
 */
export type Fault = (random: () => number) => Promise<() => unknown>;

export const pick = <T>(list: readonly T[], random: () => number): T => list[Math.floor(random() * list.length)];

export interface Route {
  readonly url: string;
  /** One for each server. */
  readonly proxies: readonly TcpProxy[];
}

/** Puts a new proxy before each port. `urlOf` makes the URL from the proxies' ports. */
export async function routeTo(ports: number[], urlOf: (ports: number[]) => string): Promise<Route> {
  const proxies = await Promise.all(ports.map((port) => startProxy(port)));
  return { url: urlOf(proxies.map(({ port }) => port)), proxies };
}

/** The outages of a store that is one server. */
export function outagesOf(server: Pick<Server, 'kill' | 'freeze' | 'thaw'> & { restart(): unknown }) {
  return {
    async stopped() {
      await server.kill();
      return () => server.restart();
    },
    async frozen() {
      server.freeze();
      return () => server.thaw();
    },
  };
}
