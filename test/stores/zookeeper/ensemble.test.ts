import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { connect } from '../../../src/index.ts';
import { urlOf } from '../../support/stores/zookeeper.ts';
import { until } from '../../support/until.ts';
import { openRawClient, startEnsemble } from '../../support/zookeeper.ts';

let ensemble: Awaited<ReturnType<typeof startEnsemble>>;
beforeAll(async () => {
  // A follower that is cut off goes on answering reads for longer than the test's sessions last.
  ensemble = await startEnsemble(30_000);
});
afterAll(() => ensemble?.stop());

async function open(servers, ttlMs) {
  const locks = await connect(urlOf(servers.map(({ port }) => port)), { ttlMs });
  onTestFinished(() => locks.close({ timeoutMs: 0 }));
  return locks;
}

test('a holder whose follower is cut off from the leader is told before the next one enters', async () => {
  const leader = await ensemble.leader();
  const follower = ensemble.servers.find((server) => server !== leader);
  const other = await open([leader], 30_000);
  const raw = await openRawClient(follower.port);
  const lock = await (await open([follower], 2_500)).acquire('cut-off', { ttlMs: 600_000 });
  for (const proxy of follower.proxies) proxy.hold();
  const next = await other.acquire('cut-off');
  expect([lock.held, lock.signal.aborted]).toEqual([false, true]);
  expect(next.token).toBeGreaterThan(lock.token);
  // The follower still shows the old holder.
  expect(await raw.children('/locks/cut-off')).toEqual([expect.stringMatching(/^0\./)]);
  for (const proxy of follower.proxies) proxy.heal();
  raw.close();
});

test('an ensemble that loses its leader keeps its locks and its queue', async () => {
  const leader = await ensemble.leader();
  const [a, b] = [await open(ensemble.servers, 10_000), await open(ensemble.servers, 10_000)];
  const lock = await a.acquire('kept', { ttlMs: 600_000 });
  const waiting = b.acquire('kept');
  const { waiters } = await until(() => a.inspect('kept').then((state) => state.waiters.length === 1 && state));
  const end = () => performance.now() + lock.remainingMs;
  await leader.kill();
  const killedAt = performance.now();
  expect(await ensemble.leader()).not.toBe(leader);
  // Only the new leader can have moved the end of the lease so far.
  await until(() => end() > killedAt + 10_000);
  expect(await b.inspect('kept')).toMatchObject({ holders: [{ token: lock.token }], waiters: [{ id: waiters[0].id }] });
  expect(await lock.release()).toBe(true);
  const next = await waiting;
  expect(next.token).toBeGreaterThan(lock.token);
  await next.release();
  expect((await a.acquire('kept')).token).toBeGreaterThan(next.token);
});
