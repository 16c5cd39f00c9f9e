import type { Setting, StoreKind } from '../race/job.ts';

export interface Contender {
  readonly name: string;
  /** In this folder. It exports `open(job): Promise<Locker>`. */
  readonly file: string;
  /** Whether it waits by trying again after a delay. */
  readonly polls: boolean;
  /** The clients and versions that it is tried with. */
  settings(store: StoreKind): Setting[];
}

const IOREDIS: Setting[] = [{ client: 'ioredis' }, { client: 'ioredis auto-pipelined' }];

/** node-redis always pipelines. */
const EITHER_DRIVER: Setting[] = [{ client: 'node-redis' }, ...IOREDIS];

function polling(name: string, file: string, settings: Contender['settings']): Contender {
  return { name, file, polls: true, settings };
}

export const lockstead = blocking('Lockstead', 'lockstead');
export const locksteadGuards = blocking('Lockstead', 'lockstead-guards');
export const bareGuards = blocking('bare statements', 'bare-guards');

export const recipe = polling('plain recipe', 'recipe', () => EITHER_DRIVER);
export const redlock = polling('redlock', 'redlock', () =>
  ['4.2', '5.0 beta'].flatMap((version) => IOREDIS.map((setting) => ({ ...setting, version }))),
);
export const sesamecare = polling('@sesamecare-oss/redlock', 'sesamecare', () => IOREDIS);
export const redisSemaphore = polling('redis-semaphore', 'redis-semaphore', () => IOREDIS);
export const redlockUniversal = polling('redlock-universal', 'redlock-universal', (store) =>
  store === 'cluster' ? IOREDIS : EITHER_DRIVER,
);
export const verrou = polling('@verrou/core', 'verrou-redis', () => IOREDIS);

export const redisPeers = [recipe, redisSemaphore, redlock, sesamecare, redlockUniversal, verrou];
export const redlockPeers = [redlockUniversal, redisSemaphore, redlock, sesamecare];

export const verrouDatabase = polling('@verrou/core', 'verrou-database', (store) =>
  store === 'file' ? [{ client: 'kysely' }] : [{ client: 'kysely' }, { client: 'knex' }],
);

function blocking(name: string, file: string, settings: Setting[] = [{}]): Contender {
  return { name, file, polls: false, settings: () => settings };
}

/** A native lock pins a connection, so the pool's size caps how many are held or waited for at once. */
const POOLS = [10, 20].map((connections) => ({ connections }));

export const advisoryLocks = blocking('advisory locks', 'advisory-locks', POOLS);
export const getLock = blocking('GET_LOCK', 'get-lock', POOLS);
export const asyncMutex = blocking('async-mutex', 'async-mutex');
/** In ../curator, and run by a JVM. */
export const curator = blocking('Curator', 'curator');
