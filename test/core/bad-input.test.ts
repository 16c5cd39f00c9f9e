import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { parseAddress } from '../../src/address.ts';
import { connect, createLocks, memoryStore } from '../../src/index.ts';
import { scripted } from './scripted-store.ts';

const work = () => {};
const circular = {};
circular.self = circular;

test.each([
  [TypeError, /name must be a string, not 42/, (locks) => locks.acquire(42)],
  [RangeError, /name must be 1 to 512 bytes long, not 0/, (locks) => locks.tryAcquire('')],
  [RangeError, /name .* not 513/, (locks) => locks.acquire('锁'.repeat(171))],
  [TypeError, /name must be well-formed/, (locks) => locks.inspect('\ud800')],
  [RangeError, /names must list 1 to 1000/, (locks) => locks.acquire([])],
  [RangeError, /names .* not 1001/, (locks) => locks.acquire(Array(1001).fill('a'))],
  [TypeError, /name must be a string, not undefined/, (locks) => locks.acquire(Array(2))],
  [TypeError, /callback must be a function/, (locks) => locks.withLock('a')],
  [TypeError, /callback must be a function/, (locks) => locks.withLock('a', {})],
  [TypeError, /options must be an object, not 5000/, (locks) => locks.withLock('a', 5000, work)],
  [TypeError, /Unknown option "ttl"/, (locks) => locks.acquire('a', { ttl: 500 })],
  [RangeError, /ttlMs must be from 100/, (locks) => locks.acquire('a', { ttlMs: 30 })],
  [TypeError, /ttlMs must be a number, not a string/, (locks) => locks.acquire('a', { ttlMs: '500' })],
  [RangeError, /waitMs .* not NaN/, (locks) => locks.acquire('a', { waitMs: NaN })],
  [RangeError, /maxHoldMs/, (locks) => locks.acquire('a', { maxHoldMs: 0 })],
  [TypeError, /renew must be true or false/, (locks) => locks.acquire('a', { renew: 0 })],
  [TypeError, /signal must be an AbortSignal/, (locks) => locks.acquire('a', { signal: new AbortController() })],
  [TypeError, /mode must be/, (locks) => locks.acquire('a', { mode: 'read' })],
  [TypeError, /do not go with mode/, (locks) => locks.acquire('a', { mode: 'shared', limit: 2 })],
  [RangeError, /limit must be a whole number/, (locks) => locks.acquire('a', { limit: 1.5 })],
  [RangeError, /weight 3 is above limit 2/, (locks) => locks.acquire('a', { limit: 2, weight: 3 })],
  [TypeError, /id must be a string/, (locks) => locks.release('a', 7)],
  [TypeError, /meta cannot be written as JSON/, (locks) => locks.acquire('a', { meta: circular })],
  [RangeError, /meta.* 1024 bytes/, (locks) => locks.acquire('a', { meta: 'x'.repeat(1023) })],
  [TypeError, /keepMs must be a number/, (locks) => locks.once('a', {}, work)],
  [TypeError, /Unknown option "mode"/, (locks) => locks.lead('a', { mode: 'shared' }, work)],
  [TypeError, /force must be true or false/, (locks) => locks.revoke('a', { force: 'yes' })],
  [TypeError, /prefix must be a string/, (locks) => locks.list(1).next()],
  [RangeError, /timeoutMs/, (locks) => locks.close({ timeoutMs: -1 })],
  [TypeError, /event must be one of/, async (locks) => locks.on('error', work)],
])('bad input touches no store: %o %s', async (type, message, call) => {
  const { locks, log } = scripted();
  const error = await call(locks).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(type);
  expect(error.message).toMatch(message);
  expect(log).toEqual([]);
});

test('createLocks says what it takes', () => {
  expect(() => createLocks('redis://127.0.0.1')).toThrow(/store must be a store.*use connect/);
  expect(() => createLocks(memoryStore(), { prefix: '' })).toThrow(/Unknown option "prefix"/);
  expect(() => createLocks(memoryStore(), { owner: '' })).toThrow(/owner/);
});

test.each([
  [undefined, /there is no default/],
  ['', /url must look like/],
  ['127.0.0.1:6379', /url must look like/],
  ['http://user:hunter2@127.0.0.1', /url must start with one of memory:.* redis:/],
  ['redis://:hunter2#1@127.0.0.1', /percent-encode/],
  ['redis://:hunter2/1@127.0.0.1', /percent-encode/],
  ['redis://:hunter2%@127.0.0.1', /bad percent-escape/],
  ['redis://:hunter2@127.0.0.1:70000', /port outside/],
  ['redis://:hunter2@127.0.0.1?prefx=a', /Unknown option "prefx"/],
  ['redis://:hunter2@127.0.0.1?recoveryGraceMs=', /recoveryGraceMs/],
  ['memory:locks', /just memory:/],
])('connect refuses %j without repeating its password', async (url, message) => {
  const error = await connect(url).catch((thrown) => thrown);
  expect(error.message).toMatch(message);
  expect(inspect(error)).not.toContain('hunter2');
});

test('a URL may list hosts and carry any password', () => {
  expect(parseAddress('redis+sentinel://me:p@ss%2F:w@a:1,[::1]:2,c/my%20master?prefix=x%3A')).toEqual({
    scheme: 'redis+sentinel',
    username: 'me',
    password: 'p@ss/:w',
    hosts: [{ host: 'a', port: 1 }, { host: '::1', port: 2 }, { host: 'c' }],
    path: '/my master',
    query: { prefix: 'x:' },
  });
});
