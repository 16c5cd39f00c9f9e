import { expect, test, vi } from 'vitest';
import { never, pass, scripted, sleep, track, useFakeClock } from './scripted-store.ts';

useFakeClock();

const replyAfter = (ms) => async (perform) => {
  const answer = perform();
  await sleep(ms);
  return answer;
};

test('a lease is renewed for as long as the work takes, three times in each ttl', async () => {
  const { locks, rival, claims } = scripted();
  const lock = await locks.acquire('a');
  await pass(30_000);
  expect(lock.held).toBe(true);
  expect(await rival.tryAcquire('a')).toBeNull();
  expect(claims('renew').length).toBeGreaterThanOrEqual(29);
  expect(claims('renew').length).toBeLessThanOrEqual(33);
});

test('a holder whose store goes silent is told before the next one enters', async () => {
  const { locks, rival, script } = scripted();
  const lock = await locks.acquire('a');
  script.any = never;
  const order = [];
  lock.signal.onabort = () => order.push(lock.signal.reason.reason);
  rival.acquire('a').then(() => order.push('entered'));
  await pass(3100);
  expect(order).toEqual(['expired', 'entered']);
});

test('the deadline counts from the sending of a request, not from its reply', async () => {
  const { locks, script } = scripted();
  script.acquire = replyAfter(900);
  script.renew = never;
  const pending = track(locks.acquire('a'));
  await pass(900);
  expect(pending.value.remainingMs).toBeLessThan(2100);
});

test('the deadline never passes what the store can be trusted for', async () => {
  const { locks, script } = scripted();
  script.acquire = (perform) => ({ ...perform(), trustedUntil: performance.now() + 600 });
  script.renew = never;
  const lock = await locks.acquire('a');
  await pass(600);
  expect(lock.held).toBe(false);
});

test('a renewal that is answered after the deadline does not bring the lock back', async () => {
  const { locks, script } = scripted();
  const lock = await locks.acquire('a');
  script.renew = replyAfter(2500);
  await pass(5000);
  expect(lock.held).toBe(false);
  expect(await lock.release()).toBe(false);
});

test('a push never moves the deadline', async () => {
  const { locks, rival, script } = scripted();
  const first = await rival.acquire('a');
  const pending = track(locks.acquire('a'));
  await pass(900);
  script.renew = never;
  await first.release();
  await pass();
  expect(pending.value.remainingMs).toBeLessThan(2100);
});

test('a push that is delayed past its claim admits nobody', async () => {
  const rig = scripted();
  await rig.rival.acquire('a');
  const pending = track(rig.locks.acquire('a'));
  await pass();
  const [lapsed] = rig.claims('acquire');
  rig.script.renew = (perform, claim) => (claim === lapsed ? never() : perform());
  await pass(3500);
  expect(rig.claims('acquire')).toHaveLength(2);
  rig.context.granted(lapsed.nonce, 7);
  await pass();
  expect(pending.settled).toBe(false);
});

test('a push that overtakes the first reply is kept for it', async () => {
  const { locks, rival, script } = scripted();
  const first = await rival.acquire('a');
  script.acquire = replyAfter(50);
  const pending = track(locks.acquire('a'));
  await first.release();
  await pass(49);
  expect(pending.settled).toBe(false);
  await pass(1);
  expect(pending.value.held).toBe(true);
});

test('a waiter whose push is lost enters at its next check-in', async () => {
  const rig = scripted();
  rig.pushes = false;
  const first = await rig.rival.acquire('a');
  const pending = track(rig.locks.acquire('a'));
  await pass();
  await first.release();
  await pass(1000);
  expect(pending.value.held).toBe(true);
});

test('a fixed expiry counts from the grant, however long the wait was', async () => {
  const { locks, rival } = scripted();
  const first = await rival.acquire('a');
  const pending = track(locks.acquire('a', { ttlMs: 20_000, renew: false }));
  await pass(7700);
  await first.release();
  await pass(19_500);
  expect(pending.value.held).toBe(true);
  await pass(501);
  expect(pending.value.held).toBe(false);
  expect(await rival.tryAcquire('a')).not.toBeNull();
});

test('a short extension does not shorten the lease that a store would put back', async () => {
  const { locks, claims } = scripted();
  await (await locks.acquire('a')).extend(100);
  await (await locks.acquire('b', { renew: false })).extend(100);
  for (const claim of claims('renew')) expect(claim.ttlMs).toBeGreaterThanOrEqual(claim.expiry - performance.now());
  expect(claims('renew')).toHaveLength(2);
});

test('a dead waiter that asked for a long lease blocks the queue for one default ttl only', async () => {
  const { locks, rival, script } = scripted();
  const first = await rival.acquire('a');
  track(locks.acquire('a', { ttlMs: 86_400_000 }));
  await pass();
  script.any = never;
  await first.release();
  const next = track(rival.acquire('a'));
  await pass(3100);
  expect(next.value.held).toBe(true);
});

test('work does not start on a grant that an earlier callback of the same tick has outlasted', async () => {
  const { locks } = scripted();
  const realNow = performance.now.bind(performance);
  const seen = [];
  const stall = track(
    locks.withLock('a', () => void vi.spyOn(performance, 'now').mockImplementation(() => realNow() + 5000)),
  );
  const late = track(locks.withLock('b', (lock) => seen.push(lock.held)));
  await pass(100);
  vi.restoreAllMocks();
  expect(stall.error.code).toBe('LOCK_LOST');
  expect(late.error).toBeUndefined();
  expect(seen).toEqual([true]);
});

test('a release that fails is repeated after the caller has gone on', async () => {
  const { locks, rival, script } = scripted({ ttlMs: 30_000 });
  const lock = await locks.acquire('a');
  script.release = () => Promise.reject(new Error('reset'));
  const released = track(lock.release());
  await pass(1000);
  expect(released.value).toBe(true);
  script.release = undefined;
  await pass(500);
  expect(await rival.tryAcquire('a')).not.toBeNull();
});

test('a lock that the store turns out not to have had fails the work', async () => {
  const { locks, script } = scripted();
  script.release = () => false;
  await expect(locks.withLock('a', () => 1)).rejects.toMatchObject({ code: 'LOCK_LOST', reason: 'removed' });
});

test('a burst that takes the store longer than a ttl is all served, and costs no holder its lease', async () => {
  const { locks, script, claims } = scripted();
  const early = await locks.acquire('early');
  const backlog = [];
  script.any = (perform) => new Promise((resolve) => backlog.push(() => resolve(perform())));
  setInterval(() => {
    for (const step of backlog.splice(0, 200)) step();
  }, 50);
  const burst = Array.from({ length: 16_000 }, (_, i) => track(locks.withLock(`n${i}`, () => 'done')));
  await pass(10_000);
  expect(burst.find(({ value }) => value !== 'done')).toBeUndefined();
  expect(claims('acquire')).toHaveLength(16_001);
  expect(early.held).toBe(true);
});

test('a pause longer than the ttl is waited through, and never reported as busy', async () => {
  const { locks, script } = scripted();
  const endsAt = performance.now() + 10_000;
  const paused = () => ({ state: 'paused', retryMs: endsAt - performance.now(), cause: new Error('recovering') });
  script.acquire = (perform) => (performance.now() < endsAt ? paused() : perform());
  const patient = track(locks.tryAcquire('a'));
  const hasty = track(locks.acquire('b', { waitMs: 500 }));
  await pass(10_010);
  expect(patient.value.held).toBe(true);
  expect(hasty.error).toMatchObject({ code: 'STORE_UNAVAILABLE', cause: { message: 'recovering' } });
});

test('an outage ends a wait after one ttl, with its cause', async () => {
  const { locks, script } = scripted();
  const cause = new Error('refused');
  script.any = () => Promise.reject(cause);
  const pending = track(locks.acquire('a', { waitMs: Infinity }));
  await pass(2990);
  expect(pending.settled).toBe(false);
  await pass(20);
  expect(pending.error).toMatchObject({ code: 'STORE_UNAVAILABLE', cause });
});

test('a store that freezes after it has queued the claim is not reported as busy', async () => {
  const { locks, rival, script } = scripted();
  await rival.acquire('a');
  const pending = track(locks.acquire('a', { waitMs: 500 }));
  await pass(100);
  script.any = never;
  await pass(700);
  expect(pending.error.code).toBe('STORE_UNAVAILABLE');
});
