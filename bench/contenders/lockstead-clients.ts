import { connect, createLocks, type Locks } from '../../dist/index.mjs';
import { parseAddress } from '../../src/address.ts';
import type { Job } from '../race/job.ts';
import { kept } from '../worker/kept.ts';

/** A client of the user's own, on its driver's default settings. */
async function borrow(label: string, url: string) {
  const { CLIENTS } = await import('../../test/support/redis-clients.ts');
  const open = () => CLIENTS[label as keyof typeof CLIENTS](url);
  return (await kept(`${label} ${url}`, open, ({ close }) => close())).client;
}

export function locksFor({ site, setting: { client }, workload }: Job): Promise<Locks> {
  const reentrant = workload.feature === 'reentrant';
  async function make(): Promise<Locks> {
    if (!client) return connect(site.url, { ...site.options, reentrant });
    const { redisStore, redlockStore } = await import('../../dist/redis.mjs');
    if (site.kind !== 'redlock')
      return createLocks(redisStore(await borrow(client, site.url), site.options), { reentrant });
    const nodes = parseAddress(site.url).hosts.map(({ host, port }) => borrow(client, `redis://${host}:${port}`));
    return createLocks(redlockStore(await Promise.all(nodes), site.options), { reentrant });
  }
  return kept(`Lockstead ${client} ${site.url}`, make, (locks) => locks.close());
}
