import { describe, expect, test } from 'vitest';
import { connect } from '../../src/index.ts';
import { LONG_MS } from '../suites/stage.ts';
import { startRedis } from '../support/redis.ts';
import { until } from '../support/until.ts';

const GRACE_MS = 3_000;

async function setUp({ onTestFinished }) {
  const server = await startRedis();
  const locks = await connect(server.url, { ttlMs: LONG_MS, recoveryGraceMs: GRACE_MS });
  onTestFinished(() => locks.close({ timeoutMs: 0 }).finally(server.stop));
  return { server, locks: locks.on('warning', () => {}) };
}

describe.concurrent('putting locks back on a server that forgot them', () => {
  test('a lock lasts for as long as its holder counts on it, also after a short extension', async (context) => {
    const { server, locks } = await setUp(context);
    const held = [await locks.acquire('renewing'), await locks.acquire('fixed', { renew: false })];
    for (const lock of held) await lock.extend(200);
    await server.restart();
    for (const lock of held) {
      await until(() => server.send('EXISTS', `lock:${lock.name}`));
      expect(await server.send('PTTL', `lock:${lock.name}`)).toBeGreaterThan(GRACE_MS);
    }
  });

  test('a permit that an old snapshot shows as detached is not handed over twice', async (context) => {
    const { server, locks } = await setUp(context);
    await (await locks.acquire('x', { id: 'job', limit: 2 })).detach();
    await server.send('SAVE');
    const held = [await locks.resume('x', 'job'), await locks.acquire('x', { limit: 2 })];
    await server.restart({ snapshot: true });
    expect(await locks.resume('x', 'job')).toBe(null);
    expect(held.map((lock) => lock.held)).toEqual([true, true]);
  });
});
