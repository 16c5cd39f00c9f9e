import { checkOptions } from '../../check.ts';
import type { Store } from '../../store.ts';
import { type RedisClient, topologyOf } from './connections/from-client.ts';
import { RedisLink } from './redis-link.ts';
import { type RedisStoreOptions, readSettings, STORE_OPTIONS } from './settings.ts';

/** Locks on Redis, through a node-redis, ioredis or iovalkey client, which is borrowed and never closed. */
export function redisStore(client: RedisClient, options: RedisStoreOptions = {}): Store {
  const source = topologyOf(client);
  const settings = readSettings(checkOptions(options, STORE_OPTIONS));
  return { open: (context) => new RedisLink(source, settings, context) };
}
