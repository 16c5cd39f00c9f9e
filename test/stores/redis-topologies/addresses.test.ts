import { describe, expect, test } from 'vitest';
import { connect, createLocks } from '../../../src/index.ts';
import { makeCertificate } from '../../support/certificate.ts';
import { freePort } from '../../support/ports.ts';
import { startRedis } from '../../support/redis.ts';
import { borrow, CLIENTS, locksThrough } from '../../support/redis-clients.ts';
import { until } from '../../support/until.ts';
import { expectKept, later, open, running, TTL_MS } from './contest.ts';

const GRACE_MS = 2_000;
const host = '127.0.0.1';

async function through(label: string, url: string, settings: object) {
  const { locks, close } = await locksThrough(label, url, { ttlMs: TTL_MS, recoveryGraceMs: GRACE_MS }, settings);
  later(close);
  locks.on('warning', () => {});
  return locks;
}

async function startClusterOfOne(config: string) {
  const node = await running(startRedis({ config: `cluster-enabled yes\n${config}` }));
  await node.send('CLUSTER', 'ADDSLOTS', ...Array(16_384).keys());
  await until(async () => /cluster_state:ok/.test(await node.send('CLUSTER', 'INFO')));
  return node;
}

async function tlsSettings() {
  const { certFile, keyFile, ca } = await makeCertificate();
  const files = `tls-cert-file ${certFile}\ntls-key-file ${keyFile}\ntls-ca-cert-file ${certFile}`;
  return { ca, configFor: (port: number) => `tls-port ${port}\n${files}\ntls-auth-clients no\n` };
}

async function expectExclusion(first, ...others) {
  for (const other of others) await expectKept(await first.acquire('car'), other);
}

describe.concurrent('reaching the servers of a group', () => {
  test('Sentinel over TLS', async () => {
    const { ca, configFor } = await tlsSettings();
    const [dataPort, port] = [await freePort(), await freePort()];
    await running(startRedis({ config: configFor(dataPort) }));
    const config = `${configFor(port)}tls-replication yes\nsentinel monitor mymaster ${host} ${dataPort} 1`;
    await running(startRedis({ args: ['--sentinel'], config }));
    const url = `rediss+sentinel://${host}:${port}/mymaster`;
    const secure = { socket: { tls: true, ca } };
    await expectExclusion(
      await open(url, GRACE_MS, 'URL', { tls: { ca } }),
      await through('ioredis 6', url, { enableTLSForSentinelMode: true, tls: { ca }, sentinelTLS: { ca } }),
      await through('node-redis 6', url, { nodeClientOptions: secure, sentinelClientOptions: secure }),
      await through('node-redis 5', url, { nodeClientOptions: secure, sentinelClientOptions: secure }),
    );
    await expect(connect(url, { ttlMs: 600_000 })).rejects.toThrow('certificate');
  });

  test('a Cluster over TLS', async () => {
    const { ca, configFor } = await tlsSettings();
    const port = await freePort();
    await startClusterOfOne(`${configFor(port)}tls-cluster yes\ncluster-announce-ip ${host}`);
    const url = `rediss+cluster://${host}:${port}`;
    await expectExclusion(
      await open(url, GRACE_MS, 'URL', { tls: { ca } }),
      await through('ioredis 6', url, { redisOptions: { tls: { ca } } }),
      await through('node-redis 6', url, { defaults: { socket: { tls: true, ca } }, minimizeConnections: true }),
    );
  });

  test("a Cluster that announces another address, through the client's own table", async () => {
    const announced = await freePort();
    const { port } = await startClusterOfOne(`cluster-announce-ip ${host}\ncluster-announce-port ${announced}`);
    const url = `redis+cluster://${host}:${port}`;
    const table = { [`${host}:${announced}`]: { host, port } };
    await expectExclusion(
      await through('ioredis 6', url, { natMap: table, lazyConnect: true }),
      await through('node-redis 6', url, { nodeAddressMap: (address) => table[address] }),
    );
  });

  test("our connections end with the user's Sentinel or Cluster client", async () => {
    const [node, data] = await Promise.all([startClusterOfOne(`cluster-announce-ip ${host}`), running(startRedis())]);
    const config = `sentinel monitor mymaster ${host} ${data.port} 1`;
    const sentinel = await running(startRedis({ args: ['--sentinel'], config }));
    for (const url of [`redis+cluster://${host}:${node.port}`, `redis+sentinel://${host}:${sentinel.port}/mymaster`]) {
      for (const label of Object.keys(CLIENTS)) {
        const { store, close } = await borrow(label)({ url, options: { recoveryGraceMs: 0 } });
        const locks = createLocks(store);
        later(() => locks.close());
        await locks.withLock('car', () => {});
        await close();
      }
    }
    const counts = () => Promise.all([node, sentinel, data].map(async (each) => (await each.info()).connected_clients));
    // The one that asks, and the Sentinel's two.
    await until(async () => String(await counts()) === '1,1,3');
  });

  test('a Cluster node that does not know its own address, as a user with the least rights', async () => {
    const user =
      'user app on >app ~lock:* resetchannels &lockstead:* +@all -@dangerous +info +cluster|nodes +cluster|myid +cluster|slots';
    const url = `redis+cluster://app:app@${host}:${(await startClusterOfOne(user)).port}`;
    await expectExclusion(await open(url, GRACE_MS), await open(url, GRACE_MS));
  });
});
