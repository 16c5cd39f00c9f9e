import { inspect } from 'node:util';
import { createClient, createCluster } from '@redis/client';
import { describe, expect } from 'vitest';
import { connect, createLocks } from '../../../src/index.ts';
import { redlockStore } from '../../../src/stores/redis/index.ts';
import { makeCertificate } from '../../support/certificate.ts';
import { freePort } from '../../support/ports.ts';
import { startRedis } from '../../support/redis.ts';
import { redlockUrl } from '../../support/stores/redlock.ts';
import { until } from '../../support/until.ts';
import { test } from './site.ts';

/** A node that answers much later than the rest is not waited for, and is then refused by the next call. */
async function refusalOf(opening) {
  try {
    const locks = await opening;
    return await until(() => locks.withLock('car', () => {}).catch((error) => error));
  } catch (error) {
    return error;
  }
}

describe.concurrent('setting up', () => {
  test('bad input is refused before any server is asked', async ({ site }) => {
    const { nodes, url } = await site();
    const [p, q] = nodes.map(({ port }) => port);
    const [a, b, c] = nodes.map((node) => createClient({ url: node.url }));
    await expect(connect(redlockUrl([p, q]))).rejects.toThrow(/url must name at least three servers, not 2/);
    await expect(connect(redlockUrl([p, q, p]))).rejects.toThrow(/same server twice/);
    await expect(connect(`${url}?quorum=1`)).rejects.toThrow(/Unknown option "quorum"/);
    expect(() => redlockStore(a)).toThrow(/clients must be an array/);
    expect(() => redlockStore([a, b])).toThrow(/at least three/);
    expect(() => redlockStore([a, b, a])).toThrow(/same server twice/);
    expect(() => redlockStore([a, b, {}])).toThrow(/must be a client of node-redis/);
    expect(() => redlockStore([a, b, c], { retryCount: 3 })).toThrow(/Unknown option "retryCount"/);
    const cluster = createCluster({ rootNodes: [{ url: nodes[2].url }] });
    expect(() => createLocks(redlockStore([a, b, cluster]))).toThrow(/one independent server/);
    for (const node of nodes) expect(await node.send('INFO', 'commandstats')).not.toMatch(/eval/);
  });

  test.for([0, 100])('one server under two addresses is refused, with a grace of %i', async (graceMs, { site }) => {
    const { nodes, open, route } = await site(3, graceMs);
    const { proxies } = await route();
    const twice = redlockUrl([nodes[0].port, proxies[0].port, nodes[1].port]);
    const refusal = { code: 'UNSUPPORTED', message: expect.stringMatching(/is the same server as node/) };
    expect(await refusalOf(open({}, twice))).toMatchObject(refusal);
    await nodes[1].kill();
    await expect(open({ ttlMs: 1_500 }, twice)).rejects.toThrow(/same server|2 of 3/);
  });

  test.for(['yes', 'no'])('a replica is refused, with replica-read-only %s', async (readOnly, { site }) => {
    const { nodes, open } = await site();
    await nodes[2].send('CONFIG', 'SET', 'replica-read-only', readOnly);
    await nodes[2].send('REPLICAOF', '127.0.0.1', nodes[0].port);
    const refusal = { code: 'UNSUPPORTED', message: expect.stringMatching(/node 3 of 3 is a replica/) };
    expect(await refusalOf(open())).toMatchObject(refusal);
  });

  test('a node that becomes a replica later is only a node that is out', async ({ site }) => {
    const { nodes, open, untilOnAll } = await site();
    const locks = await open();
    await locks.withLock('car', untilOnAll);
    await nodes[2].send('REPLICAOF', '127.0.0.1', nodes[0].port);
    for (let i = 0; i < 5; i++) expect(await locks.withLock('car', ({ held }) => held)).toBe(true);
  });

  test('a password, a database and TLS reach every node, and a wrong password fails at once', async ({ later }) => {
    const { certFile, keyFile, ca } = await makeCertificate();
    const ports = await Promise.all([freePort(), freePort(), freePort()]);
    const tls = `tls-cert-file ${certFile}\ntls-key-file ${keyFile}\ntls-auth-clients no`;
    const nodes = await Promise.all(
      ports.map((port) => startRedis({ password: 'se/cret', config: `tls-port ${port}\n${tls}` })),
    );
    later(() => Promise.all(nodes.map((node) => node.stop())));
    const urlWith = (password) => `${redlockUrl(ports).replace('://', `s://:${password}@`)}/2?recoveryGraceMs=0`;

    await using locks = await connect(urlWith('se%2Fcret'), { tls: { ca }, ttlMs: 3_000 });
    await using _ = await locks.acquire('car');
    for (const node of nodes) await until(async () => /keys=2/.test((await node.info()).db2));
    const error = await connect(urlWith('mistaken'), { tls: { ca }, ttlMs: 600_000 }).catch((error) => error);
    expect(error).toMatchObject({ code: 'STORE_UNAVAILABLE', message: expect.stringContaining('WRONGPASS') });
    expect(inspect(error, { depth: 9 })).not.toContain('mistaken');
  });
});
