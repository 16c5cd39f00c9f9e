import type { Address } from '../../address.ts';
import { checkOptions } from '../../check.ts';
import type { Store } from '../../store.ts';
import { topologyAt } from '../redis/connections/from-address.ts';
import { readUrlSettings, STORE_OPTIONS } from '../redis/settings.ts';
import { checkMembers } from './members.ts';
import { RedlockLink } from './redlock-link.ts';

export async function openStore(address: Address, options: Record<string, unknown>): Promise<Store> {
  checkOptions({ ...address.query, ...options }, [...STORE_OPTIONS, 'tls']);
  checkMembers(
    'url',
    address.hosts.map(({ host, port = 6379 }) => `${host.toLowerCase()}:${port}`),
  );
  const settings = readUrlSettings(address.query, options);
  const sources = await Promise.all(address.hosts.map((host) => topologyAt({ ...address, hosts: [host] }, options)));
  return { open: (context) => new RedlockLink(sources, settings, context) };
}
