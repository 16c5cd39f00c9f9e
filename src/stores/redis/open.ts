import type { Address } from '../../address.ts';
import { checkOptions } from '../../check.ts';
import type { Store } from '../../store.ts';
import { ADDRESS_OPTIONS, topologyAt } from './connections/from-address.ts';
import { RedisLink } from './redis-link.ts';
import { readUrlSettings, STORE_OPTIONS } from './settings.ts';

export async function openStore(address: Address, options: Record<string, unknown>): Promise<Store> {
  checkOptions({ ...address.query, ...options }, [...STORE_OPTIONS, ...ADDRESS_OPTIONS]);
  const settings = readUrlSettings(address.query, options);
  const source = await topologyAt(address, options);
  return { open: (context) => new RedisLink(source, settings, context) };
}
