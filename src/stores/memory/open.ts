import type { Address } from '../../address.ts';
import { checkOptions } from '../../check.ts';
import type { Store } from '../../store.ts';
import { memoryStore } from './memory-store.ts';

/** Every `memory:` instance of a process is on this store, as every instance with one `redis://` URL is on one server. */
let shared: Store | undefined;

export async function openStore(address: Address, options: Record<string, unknown>): Promise<Store> {
  checkOptions({ ...address.query, ...options }, []);
  if (address.hosts.length > 0 || address.path !== '') throw new TypeError('url must be just memory:');
  shared ??= memoryStore();
  return shared;
}
