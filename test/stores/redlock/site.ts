import { test as base } from 'vitest';
import { parseAddress } from '../../../src/address.ts';
import { connect } from '../../../src/index.ts';
import { redlockStore } from '../../../src/stores/redis/index.ts';
import { Probe } from '../../../src/testing/probe.ts';
import { startProxy } from '../../support/proxy.ts';
import { CLIENTS } from '../../support/redis-clients.ts';
import { redlockUrl, startNodes } from '../../support/stores/redlock.ts';
import { until } from '../../support/until.ts';

/** A store on the user's own clients, whose kinds are dealt out among the nodes. */
export function borrowed(kinds: (keyof typeof CLIENTS)[], settings?: object) {
  return async ({ url, options }) => {
    const opened = await Promise.all(
      parseAddress(url).hosts.map(({ host, port }, i) =>
        CLIENTS[kinds[i % kinds.length]](`redis://${host}:${port}`, settings),
      ),
    );
    const store = redlockStore(
      opened.map(({ client }) => client),
      options,
    );
    return { store, close: () => opened.map(({ close }) => close()) };
  };
}

async function startSite(later: (end: () => unknown) => void, count = 3, recoveryGraceMs = 0) {
  const nodes = await startNodes(count);
  later(() => Promise.all(nodes.map((node) => node.stop())));
  const url = redlockUrl(nodes.map(({ port }) => port));
  const options = { recoveryGraceMs };
  /** What each node has under a name's key. */
  const values = (name: string, among = nodes) => Promise.all(among.map((node) => node.send('GET', `lock:${name}`)));
  return {
    nodes,
    url,
    options,
    values,
    untilOnAll: (lock) => until(async () => (await values(lock.name)).every((value) => value === lock.id)),
    async open(more = {}, at = url) {
      const locks = await connect(at, { ...options, ...more });
      later(() => locks.close({ timeoutMs: 0 }));
      const warnings = [];
      return Object.assign(
        locks.on('warning', ({ code }) => warnings.push(code)),
        { warnings },
      );
    },
    /** It borrows clients, which wait for a reply for however long the test holds it up. */
    async probe(at = url) {
      const { store, close } = await borrowed(['ioredis 6'])({ url: at, options });
      const probe = new Probe(store, 'probe', 30_000);
      later(() => probe.close().then(close));
      await until(() => probe.link.ready().then(() => true));
      return probe;
    },
    /** A way to the nodes through proxies, of which those with these numbers let nothing through. */
    async route(...unreachable: number[]) {
      const proxies = await Promise.all(nodes.map(({ port }) => startProxy(port)));
      later(() => Promise.all(proxies.map((proxy) => proxy.stop())));
      for (const index of unreachable) proxies[index].refuse();
      return { proxies, url: redlockUrl(proxies.map(({ port }) => port)) };
    },
  };
}

/** `site(count, graceMs)` starts nodes of the test's own. What is given to `later` is ended after it, last first. */
export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  async later({}, use) {
    const ends = [];
    await use((end) => ends.unshift(end));
    for (const end of ends) await end();
  },
  site: ({ later }, use) => use((count, graceMs) => startSite(later, count, graceMs)),
});
