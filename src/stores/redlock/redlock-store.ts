import { checkOptions, wrongType } from '../../check.ts';
import type { Store } from '../../store.ts';
import { type RedisClient, topologyOf } from '../redis/connections/from-client.ts';
import { type RedisStoreOptions, readSettings, STORE_OPTIONS } from '../redis/settings.ts';
import { checkMembers } from './members.ts';
import { RedlockLink } from './redlock-link.ts';

/**
 * Locks on three or more independent Redis servers, which work while most of them do. Takes one node-redis, ioredis or
 * iovalkey client for each server. They are borrowed and never closed.
 */
export function redlockStore(clients: readonly RedisClient[], options: RedisStoreOptions = {}): Store {
  if (!Array.isArray(clients)) throw wrongType('clients', 'an array with a client for each server', clients);
  checkMembers('clients', clients);
  const sources = Array.from(clients, (client) => topologyOf(client));
  const settings = readSettings(checkOptions(options, STORE_OPTIONS));
  return { open: (context) => new RedlockLink(sources, settings, context) };
}
