import type { Address } from '../../address.ts';
import { checkOptions } from '../../check.ts';
import type { Store } from '../../store.ts';
import { type ZooKeeperOptions, zookeeperStore } from './index.ts';
import { loadZooKeeper } from './session/driver.ts';

export async function openStore(address: Address, options: Record<string, unknown>): Promise<Store> {
  const query = checkOptions(address.query, ['acl', 'sweepMs']);
  checkOptions(options, ['username', 'password', 'acl', 'sweepMs']);
  const store = zookeeperStore({
    hosts: address.hosts.map(({ host, port }) => (host.includes(':') ? `[${host}]` : host) + (port ? `:${port}` : '')),
    root: address.path.replace(/\/$/, '') || undefined,
    username: options.username ?? address.username,
    password: options.password ?? address.password,
    acl: options.acl ?? query.acl,
    sweepMs: options.sweepMs ?? (query.sweepMs && Number(query.sweepMs)),
  } as ZooKeeperOptions);
  await loadZooKeeper();
  return store;
}
