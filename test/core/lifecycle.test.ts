import { inspect } from 'node:util';
import { expect, test, vi } from 'vitest';
import { StoreUnavailableError } from '../../src/index.ts';
import { never, pass, scripted, sleep, track, useFakeClock } from './scripted-store.ts';

useFakeClock();

const aborted = (lock) => new Promise((resolve) => lock.signal.addEventListener('abort', resolve));

test('a listener that throws or rejects harms no lock, and becomes a warning', async () => {
  const { locks } = scripted();
  const warnings = [];
  locks.on('warning', ({ code }) => warnings.push(code));
  locks.on('acquired', () => JSON.parse('')).on('released', async () => JSON.parse(''));
  expect(await locks.withLock('a', () => 1)).toBe(1);
  expect(warnings).toEqual(['LISTENER_THREW', 'LISTENER_THREW']);
});

test('logging a lock or an instance shows nothing of the store', async () => {
  const { locks } = scripted();
  const shown = inspect([locks, await locks.acquire('a'), await locks.acquire(['b', 'c'])], { depth: 20 });
  expect(shown).toContain('token');
  expect(shown).not.toMatch(/link|engine/i);
});

test('close aborts a holder that does not finish, and leaves its claim to lapse', async () => {
  const { locks, rival } = scripted();
  const lock = await locks.acquire('a');
  const closed = track(locks.close({ timeoutMs: 500 }));
  await pass(499);
  expect(lock.held).toBe(true);
  await pass(1002);
  expect(lock.signal.reason.reason).toBe('closed');
  expect(closed.settled).toBe(true);
  expect(await rival.tryAcquire('a')).toBeNull();
  await pass(3000);
  expect(await rival.tryAcquire('a')).not.toBeNull();
});

test('a holder that stops when close aborts it hands over at once', async () => {
  const { locks, rival } = scripted();
  const work = track(locks.withLock('a', aborted));
  await pass();
  track(locks.close({ timeoutMs: 100 }));
  await pass(101);
  expect(work.error.reason).toBe('closed');
  expect(await rival.tryAcquire('a')).not.toBeNull();
});

test('close leaves no timer and no unsettled call when the store is silent', async () => {
  const { locks, script } = scripted();
  script.any = never;
  script.close = (perform) => perform();
  const calls = [track(locks.acquire('a')), track(locks.inspect('a'))];
  const closed = track(locks.close());
  await pass(1001);
  expect(calls.map(({ error }) => error.code)).toEqual(['LOCKS_CLOSED', 'LOCKS_CLOSED']);
  expect(closed.settled).toBe(true);
  expect(vi.getTimerCount()).toBe(0);
});

test('a leader campaigns again after an outage of any length, and steps down at close', async () => {
  const { locks, script } = scripted();
  let terms = 0;
  const leading = track(locks.lead('a', (lock) => aborted(lock, terms++)));
  await pass(10);
  script.any = () => Promise.reject(new Error('refused'));
  await pass(30_000);
  script.any = undefined;
  await pass(1000);
  expect([terms, leading.settled]).toEqual([2, false]);
  await locks.close();
  await pass();
  expect(leading).toMatchObject({ settled: true, error: undefined });
});

test('a leader gives up on bad credentials', async () => {
  const { locks, script } = scripted();
  script.any = () => Promise.reject(new StoreUnavailableError('wrong password'));
  await expect(locks.lead('a', never)).rejects.toThrow('wrong password');
});

test('a job whose success cannot be recorded still gives its value, with a warning', async () => {
  const { locks, script } = scripted();
  const warnings = [];
  locks.on('warning', ({ code }) => warnings.push(code));
  script.record = () => Promise.reject(new Error('disk full'));
  const run = track(locks.once('a', { keepMs: 1000 }, () => 7));
  await pass(3001);
  expect(run.value).toEqual({ ran: true, value: 7 });
  expect(warnings).toEqual(['RUN_NOT_RECORDED']);
});

test('an outer hold is kept until a nested call that it did not await has left', async () => {
  const { locks, rival } = scripted({ reentrant: true });
  const order = [];
  const nested = (label) => locks.withLock('a', () => sleep(100).then(() => order.push(label)));
  track(locks.withLock('a', () => void [nested('inside'), nested('outlived')]));
  await pass(1);
  track(rival.withLock('a', () => order.push('rival')));
  await pass(300);
  expect(order[0]).toBe('inside');
  expect(order.toSorted()).toEqual(['inside', 'outlived', 'rival']);
});

test('several names with a fixed expiry get all of it after a long wait for the last', async () => {
  const { locks, rival } = scripted();
  const last = await rival.acquire('b');
  const pending = track(locks.acquire(['a', 'b'], { ttlMs: 1000, renew: false }));
  await pass(5200);
  await last.release();
  await pass(900);
  expect(pending.value.held).toBe(true);
  await pass(101);
  expect(pending.value.locks.map((lock) => lock.held)).toEqual([false, false]);
});
