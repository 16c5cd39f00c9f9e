import { afterAll, beforeAll, test as plainTest } from 'vitest';
import { connect } from '../../../src/index.ts';
import { startProxy } from '../../support/proxy.ts';
import { urlOf } from '../../support/stores/zookeeper.ts';
import { until } from '../../support/until.ts';
import { openRawClient, startZooKeeper, TEST_CONFIG, type ZooKeeper } from '../../support/zookeeper.ts';

/** Starts one server for the file. Gives a `test` whose `site` has a root of its own there, and closes what it opened. */
export function onOneServer() {
  let server: ZooKeeper;
  let raw: Awaited<ReturnType<typeof openRawClient>>;
  let count = 0;
  beforeAll(async () => {
    server = await startZooKeeper({ config: { ...TEST_CONFIG, minSessionTimeout: 2_000 } });
    raw = await openRawClient(server.port);
  });
  afterAll(() => {
    raw?.close();
    return server?.kill();
  });
  return plainTest.extend({
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
    async site({}, use) {
      const root = `/test${count++}`;
      const opened = [];
      const proxies = [];
      const open = async (options = {}, port = server.port) => {
        const locks = await connect(urlOf([port], root), options);
        opened.push(locks);
        return locks;
      };
      await use({
        server,
        raw,
        root,
        url: urlOf([server.port], root),
        open,
        async openByProxy(options = {}) {
          const proxy = await startProxy(server.port);
          proxies.push(proxy);
          // A server that has only just started can take longer than a short ttl to open a session.
          return { proxy, locks: await until(() => open(options, proxy.port)) };
        },
        /** The nodes that stand for names. */
        names: async () => (await raw.children(root)).filter((node) => node !== '%lockstead'),
        /** A name's children, without twins. */
        claims: async (name) => (await raw.children(`${root}/${name}`))?.filter((node) => !node.startsWith('t.')) ?? [],
      });
      await Promise.all(opened.map((locks) => locks.close({ timeoutMs: 0 })));
      await Promise.all(proxies.map((proxy) => proxy.stop()));
    },
  });
}
