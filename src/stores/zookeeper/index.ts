import type { Store } from '../../store.ts';
import { ZooKeeperLink } from './link.ts';
import { settingsOf, type ZooKeeperOptions } from './settings.ts';

export type { ZooKeeperOptions };

/** Locks on a ZooKeeper ensemble. Each `Locks` instance connects at its first use, and disconnects when it closes. */
export function zookeeperStore(options: ZooKeeperOptions): Store {
  const settings = settingsOf(options);
  return { open: (context) => new ZooKeeperLink(settings, context) };
}
