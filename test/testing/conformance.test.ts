import { describe, expect, test } from 'vitest';
import { connect, memoryStore } from '../../src/index.ts';
import { conformance } from '../../src/testing/index.ts';

/** A memory store, with the steps that `flaw(link)` gives in place of its own. */
function flawed(flaw, changeContext = (context) => context) {
  const store = memoryStore();
  return {
    open(context) {
      const link = store.open(changeContext(context));
      return Object.assign(Object.create(link), flaw(link));
    },
  };
}

/** The core's claims have getters, which a spread would lose. */
const changed = (claim, fields) => Object.create(claim, Object.getOwnPropertyDescriptors(fields));
const onClaims = (fields) => (link) =>
  Object.fromEntries(
    ['acquire', 'renew', 'release'].map((step) => [
      step,
      (claim, extend) => link[step](changed(claim, fields(claim)), extend),
    ]),
  );

const FLAWS = [
  ['lets two in', 'never two inside', flawed(onClaims(() => ({ limit: 2 })))],
  ['ignores weights', 'permits never exceed', flawed(onClaims(() => ({ weight: 1 })))],
  ['folds case', 'byte for byte', flawed(onClaims(({ name }) => ({ name: name.toLowerCase() })))],
  ['reserves one token', 'a token for each turn', flawed(onClaims(() => ({ turns: 1 })))],
  ['knows claims by id', 'a repeated release', flawed(onClaims(({ id, nonce }) => ({ nonce: id ?? nonce })))],
  ['ends leases early', 'a fixed expiry ends', flawed(onClaims(({ ttlMs }) => ({ ttlMs: ttlMs / 2 })))],
  ['always extends', 'is then gone', flawed((link) => ({ renew: (claim) => link.renew(claim, true) }))],
  [
    'queues a lapsed claim again',
    'is then gone',
    flawed((link) => ({
      renew: (claim, extend) =>
        link.renew(claim, extend).state === 'gone' ? link.acquire(claim) : link.renew(claim, extend),
    })),
  ],
  [
    'always forces',
    'revoke signals',
    flawed((link) => ({ revoke: (name, holder) => link.revoke(name, holder, true) })),
  ],
  ['forgets runs', 'once runs one of many', flawed(() => ({ record() {} }))],
  [
    'wakes nobody',
    'lets the waiter in promptly',
    flawed(
      () => ({}),
      (context) => ({ ...context, granted() {} }),
    ),
  ],
];

describe.concurrent('the conformance suite', () => {
  test.for(FLAWS)('fails a store that %s', async ([, part, store]) => {
    const { run } = conformance({ store: () => store }).find(({ name }) => name.includes(part));
    const error = await run().catch((error) => error);
    expect(String(error)).toMatch(/^(AssertionError|LockLostError|Error: Waited)/);
  });

  test('holds a store to what it says that it lacks', async () => {
    const runOn = (store) =>
      conformance({ store: () => store, lacks: ['hand-over'] })
        .find(({ name }) => name.startsWith('hand-over'))
        .run();
    await runOn(flawed(() => ({ detach: undefined, resume: undefined })));
    await expect(runOn(memoryStore())).rejects.toThrow(/Missing expected rejection/);
  });

  test('given only a way to open instances, leaves out the contract, and runs one case at a time too', async () => {
    const cases = conformance({ open: (options) => connect('memory:', options) });
    expect(cases.filter(({ name }) => name.startsWith('contract'))).toEqual([]);
    for (const { run } of cases.slice(0, 3)) await run();
  });

  test('refuses bad options', () => {
    expect(() => conformance({})).toThrow(/store must be a function/);
    expect(() => conformance({ store: memoryStore, lacks: ['safety'] })).toThrow(/lacks must be/);
    expect(() => conformance({ store: memoryStore, ttl: 1 })).toThrow(/Unknown option "ttl"/);
  });
});

test('a stall of the test process past the ttl is not blamed on the store', async () => {
  const store = memoryStore();
  const { run } = conformance({ store: () => store, ttlMs: 400 }).find(({ name }) => name.includes('renews itself'));
  setTimeout(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500), 10);
  await expect(run()).resolves.toBeUndefined();
});
