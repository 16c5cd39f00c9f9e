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
function eitherDriver(store: StoreKind): Setting[] {
  return store === 'redis' || store === 'redlock' ? [{ client: 'node-redis' }, ...IOREDIS] : IOREDIS;
}

function polling(name: string, file: string, settings: Contender['settings']): Contender {
  return { name, file, polls: true, settings };
}

export const lockstead: Contender = { name: 'Lockstead', file: 'lockstead', polls: false, settings: () => [{}] };

export const recipe = polling('plain recipe', 'recipe', eitherDriver);
export const redlock = polling('redlock', 'redlock', () =>
  ['4.2', '5.0 beta'].flatMap((version) => IOREDIS.map((setting) => ({ ...setting, version }))),
);
export const sesamecare = polling('@sesamecare-oss/redlock', 'sesamecare', () => IOREDIS);
export const redisSemaphore = polling('redis-semaphore', 'redis-semaphore', () => IOREDIS);
export const redlockUniversal = polling('redlock-universal', 'redlock-universal', eitherDriver);
export const verrou = polling('@verrou/core', 'verrou-redis', () => IOREDIS);

export const redisPeers = [recipe, redisSemaphore, redlock, sesamecare, redlockUniversal, verrou];
