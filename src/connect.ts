import { type Address, parseAddress } from './address.ts';
import { wrongType } from './check.ts';
import { createLocks, type Locks } from './locks.ts';
import type { Store } from './store.ts';
import type { LocksOptions } from './types.ts';

/** The options of `createLocks`, and those of the store that the URL names. */
export interface ConnectOptions extends LocksOptions {
  /** Redis stores: the start of each key. Default `lock:`. */
  prefix?: string | undefined;
  /** Redis stores: the pause in new grants after a server may have forgotten locks. 0 turns it off. */
  recoveryGraceMs?: number | undefined;
  [storeOption: string]: unknown;
}

type Opener = () => Promise<{ openStore(address: Address, options: Record<string, unknown>): Promise<Store> }>;

/** Each store is loaded only when a URL names it. */
const STORES: readonly [schemes: string[], load: Opener][] = [
  [['memory'], () => import('./stores/memory/open.ts')],
  [['file'], () => import('./stores/sql/sqlite/open.ts')],
  [['postgres', 'postgresql'], () => import('./stores/sql/postgres/open.ts')],
  [['mysql', 'mariadb'], () => import('./stores/sql/mysql/open.ts')],
  [
    ['redis', 'rediss', 'redis+sentinel', 'rediss+sentinel', 'redis+cluster', 'rediss+cluster'],
    () => import('./stores/redis/open.ts'),
  ],
  [['redlock', 'redlocks'], () => import('./stores/redlock/open.ts')],
  [['zookeeper'], () => import('./stores/zookeeper/open.ts')],
];

/** Opens the store at `url`, and resolves once it has answered. The instance owns its connections. */
export async function connect(url: string | URL, options: ConnectOptions = {}): Promise<Locks> {
  if (typeof url !== 'string' && !(url instanceof URL)) {
    throw wrongType('url', 'a store URL such as redis://127.0.0.1:6379 (there is no default)', url);
  }
  if (typeof options !== 'object' || options === null) throw wrongType('options', 'an object', options);
  const address = parseAddress(String(url));
  const load = STORES.find(([schemes]) => schemes.includes(address.scheme))?.[1];
  if (!load) throw new TypeError(`url must start with one of ${STORES.flatMap(([schemes]) => schemes).join(':, ')}:`);

  const { ttlMs, owner, reentrant, ...storeOptions } = options;
  const store = await (await load()).openStore(address, storeOptions);
  const locks = createLocks(store, { ttlMs, owner, reentrant });
  try {
    await locks.ready();
  } catch (error) {
    await locks.close();
    throw error;
  }
  return locks;
}
