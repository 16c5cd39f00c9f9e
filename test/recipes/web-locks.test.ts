import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { connect, createLocks, type Locks, memoryStore } from '../../src/index.ts';
import { type WebLockManager, webLocks } from '../../src/recipes/web-locks.ts';
import { type Redis, startRedis } from '../support/redis.ts';
import { until } from '../support/until.ts';

/** Resolves, once the lock is held, to a function that lets it go and waits for the request to settle. */
function take(manager, name, options = {}) {
  return new Promise((resolve, reject) => {
    const settled = manager.request(name, options, () => new Promise((end) => resolve(() => end() ?? settled)));
    settled.catch(reject);
  });
}
const available = (manager, name, mode?) => manager.request(name, { ifAvailable: true, mode }, (lock) => lock !== null);

describe.for(['memory', 'Redis'])('on %s', (kind) => {
  let redis: Redis | undefined;
  let locks: Locks, other: Locks;
  let here: WebLockManager, there: WebLockManager;
  beforeAll(async () => {
    const memory = memoryStore();
    redis = kind === 'Redis' ? await startRedis() : undefined;
    const open = (options) =>
      redis ? connect(`${redis.url}?recoveryGraceMs=0`, options) : createLocks(memory, options);
    [locks, other] = [await open({ owner: 'here', reentrant: true }), await open({ owner: 'there' })];
    [here, there] = [webLocks(locks), webLocks(other)];
  });
  afterAll(async () => {
    await Promise.all([locks.close(), other.close()]);
    await redis?.stop();
  });

  test("a request settles with its callback's outcome, after the release", async () => {
    const callback = vi.fn((lock) => lock);
    const request = here.request('a', callback);
    expect(callback).not.toHaveBeenCalled();
    expect(await request).toMatchObject({ name: 'a', mode: 'exclusive', token: expect.any(Number) });
    await expect(here.request('a', { mode: 'shared' }, ({ mode }) => Promise.reject(mode))).rejects.toBe('shared');
    expect(await available(there, 'a')).toBe(true);
  });

  test('readers overlap, a waiting writer keeps later readers out, and requests are granted in order', async () => {
    const readers = [await take(here, 'b', { mode: 'shared' }), await take(there, 'b', { mode: 'shared' })];
    const order = [];
    const requests = ['exclusive', 'exclusive', 'shared', 'exclusive'].map((mode, index) =>
      here.request('b', { mode }, () => order.push(index)),
    );
    await until(async () => (await other.inspect('b')).waiters.length);
    expect(await available(there, 'b', 'shared')).toBe(false);
    expect(order).toEqual([]);
    await Promise.all([...readers.map((end) => end()), ...requests]);
    expect(order).toEqual([0, 1, 2, 3]);
  });

  test('a lock is never reentrant, and is the same lock as withLock takes', async () => {
    expect(await here.request('c', () => available(here, 'c'))).toBe(false);
    expect(await other.withLock('c', () => available(here, 'c'))).toBe(false);
  });

  test('a signal cancels until the callback starts, and does nothing afterwards', async () => {
    const callback = vi.fn();
    await expect(here.request('d', { signal: AbortSignal.abort('early') }, callback)).rejects.toBe('early');
    for (const busy of [false, true]) {
      const end = busy ? await take(there, 'd') : undefined;
      const controller = new AbortController();
      const request = here.request('d', { signal: controller.signal }, callback);
      controller.abort();
      await expect(request).rejects.toMatchObject({ name: 'AbortError' });
      await end?.();
    }
    expect(callback).not.toHaveBeenCalled();
    const late = new AbortController();
    expect(await here.request('d', { signal: late.signal }, () => late.abort() ?? available(there, 'd'))).toBe(false);
  });

  test('query shows each holder and each request, with its client', async () => {
    const end = await take(there, 'e');
    const requests = [1, 2, 3].map(() => here.request('e', () => {}));
    expect(await here.query()).toEqual({
      held: [{ name: 'e', mode: 'exclusive', clientId: 'there' }],
      pending: Array(3).fill({ name: 'e', mode: 'exclusive', clientId: 'here' }),
    });
    await Promise.all([end(), ...requests]);
    expect(await here.query()).toEqual({ held: [], pending: [] });
  });

  test('any string is a name of its own', async () => {
    const names = ['', '""', '\ud800', '\udc00', '\ufffd', 'a\0b', 'x-'];
    const ends = await Promise.all(names.map((name) => take(here, name)));
    expect((await there.query()).held.map(({ name }) => name).sort()).toEqual(names.sort());
    await Promise.all(ends.map((end) => end()));
  });

  test('a lost lock rejects at once, and is not passed on while its callback still runs', async () => {
    let finish: () => void;
    const request = here.request('f', () => new Promise((resolve) => (finish = resolve))).catch((error) => error);
    await until(() => finish);
    await other.revoke('f');
    expect(await request).toMatchObject({ name: 'AbortError', cause: { code: 'LOCK_LOST', reason: 'revoked' } });
    expect(await available(there, 'f')).toBe(false);
    finish();
    expect(await there.request('f', { signal: AbortSignal.timeout(5000) }, () => 'entered')).toBe('entered');
  });
});

describe('arguments are read as the specification says', () => {
  const manager = webLocks(createLocks(memoryStore()));
  const never = () => expect.unreachable();
  const { signal } = new AbortController();

  test.for([
    ['TypeError', []],
    ['TypeError', ['a']],
    ['TypeError', ['a', {}]],
    ['TypeError', ['a', never, undefined]],
    ['TypeError', [Symbol(), never]],
    ['TypeError', ['a', 7, never]],
    ['TypeError', ['a', { mode: 'read' }, never]],
    ['TypeError', ['a', { mode: null }, never]],
    ['TypeError', ['a', { signal: {} }, never]],
    ['TypeError', ['-a', { signal: null }, never]],
    ['NotSupportedError', ['-a', never]],
    ['NotSupportedError', ['a'.repeat(513), never]],
    ['NotSupportedError', ['a', { steal: true }, never]],
    ['NotSupportedError', ['a', { signal, ifAvailable: true }, never]],
  ])('%s, case %#', async ([name, args]) => {
    const error = await manager.request(...args).catch((error) => error);
    expect(error).toBeInstanceOf(name === 'TypeError' ? TypeError : DOMException);
    expect(error.name).toBe(name);
  });

  test('a name becomes a string, and options may be null or unknown', async () => {
    expect(await manager.request(42, null, ({ name }) => name)).toBe('42');
    expect(await manager.request('a', { steal: 0, later: true }, ({ mode }) => mode)).toBe('exclusive');
  });
});
