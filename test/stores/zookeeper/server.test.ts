import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import driver from 'node-zookeeper-client';
import { describe, expect } from 'vitest';
import { connect, createLocks } from '../../../src/index.ts';
import { zookeeperStore } from '../../../src/stores/zookeeper/index.ts';
import { Probe } from '../../../src/testing/probe.ts';
import { until } from '../../support/until.ts';
import { openRawClient } from '../../support/zookeeper.ts';
import { onOneServer } from './site.ts';

const test = onOneServer();

const aborted = async ({ signal }) => {
  if (!signal.aborted) await once(signal, 'abort');
  return signal.reason;
};
const storeOf = ({ server, root }, options = {}) =>
  zookeeperStore({ hosts: `127.0.0.1:${server.port}`, root, ...options });

/** Lets the next request that contains `text` through, and cuts the connection in place of its reply. */
function loseReplyTo(proxy, text) {
  let sent = false;
  return new Promise((resolve) => {
    const stop = proxy.watch(({ direction, data }) => {
      if (direction === 'up') sent ||= data.includes(text);
      else if (sent && data.includes(text)) {
        stop();
        proxy.cut();
        resolve(undefined);
      }
    });
  });
}

describe.concurrent('nodes', () => {
  test('a plain name is its own path, any other is escaped, and idle names leave no nodes', async ({ site }) => {
    const [a, b] = [await site.open(), await site.open()];
    const paths = {
      'car:42': 'car:42',
      '锁 é': '锁 é',
      'a/b': 'a%2Fb',
      'a%2Fb': 'a%252Fb',
      '.': '%2E',
      '..': '%2E%2E',
      '...': '...',
      '../x': '..%2Fx',
      '%lockstead': '%25lockstead',
      '\0\x7f\x9f': '%00%7F%C2%9F',
      '🔒\ue000\uffff': '%F0%9F%94%92%EE%80%80%EF%BF%BF',
      ['/'.repeat(512)]: '%2F'.repeat(512),
    };
    const names = Object.keys(paths);
    const held = await a.acquire(names);
    expect(await site.names()).toEqual(Object.values(paths).sort());
    const listed = [];
    for await (const { name } of b.list()) listed.push(name);
    expect(listed.sort()).toEqual(names.toSorted());
    const queued = Promise.all(names.map((name) => b.withLock(name, () => {})));
    await until(async () => (await site.claims('car:42')).length === 2);
    await held.release();
    await queued;
    await until(async () => (await site.names()).length === 0);
  });

  test("somebody else's node keeps its data and its children", async ({ site }) => {
    const locks = await site.open({ sweepMs: 100 });
    const { raw, root } = site;
    await raw.call('create', `${root}/data`, Buffer.from('mine'));
    await raw.call('create', `${root}/data/child`);
    await raw.call('create', `${root}/empty`);
    await locks.withLock(['data', 'empty'], () => {});
    await raw.call('create', `${root}/left-over`, Buffer.from('lockstead 1'));
    await until(async () => !(await site.names()).includes('left-over'));
    expect(await site.names()).toEqual(['data', 'empty']);
    expect(await raw.children(`${root}/data`)).toEqual(['child']);
    expect(`${await raw.call('getData', `${root}/data`)}`).toBe('mine');
  });

  test("a record outlives its session, and is then swept away with a dead holder's node", async ({ site }) => {
    const probe = new Probe(storeOf(site), 'p', 10_000);
    await probe.link.record('brief', 7, 0, 200);
    await probe.link.record('long', 8, 60_000, 60_000);
    await probe.close();
    const dead = await site.openByProxy({ ttlMs: 2_500 });
    await dead.locks.acquire('held');
    dead.proxy.refuse();
    const locks = await site.open({ sweepMs: 100 });
    await until(async () => (await site.names()).length === 0);
    await until(async () => `${await site.raw.children(`${site.root}/%lockstead/runs`)}` === 'long');
    expect(await locks.once('long', { keepMs: 1 }, () => {})).toMatchObject({ ran: false });
  });

  test('tokens rise when the whole root is deleted', async ({ site }) => {
    const locks = await site.open();
    const take = () => locks.withLock('a', ({ token }) => token);
    const before = await Promise.all(Array.from({ length: 300 }, take));
    const wipe = async (path) => {
      for (const child of await site.raw.children(path)) await wipe(`${path}/${child}`);
      await site.raw.call('remove', path);
      return true;
    };
    await until(() => wipe(site.root));
    expect(await take()).toBeGreaterThan(Math.max(...before));
  });

  test('a waiter whose node is deleted does not enter on what it read earlier', async ({ site }) => {
    const [a, b] = [await site.open(), await site.open()];
    const first = await a.acquire('a', { id: 'first' });
    const second = a.acquire('a', { id: 'second' });
    const [, node] = await until(async () => (await site.claims('a')).length === 2 && site.claims('a'));
    const rival = b.acquire('a');
    await until(async () => (await site.claims('a')).length === 3);
    await site.raw.call('remove', `${site.root}/a/${node}`);
    const order = [];
    const both = [rival, second].map(async (call) => {
      const lock = await call;
      order.push(lock.id === 'second' ? 'second' : 'rival');
      await lock.release();
    });
    await first.release();
    await Promise.all(both);
    expect(order).toEqual(['rival', 'second']);
    await until(async () => (await site.names()).length === 0);
  });

  test('nor does one that waited alone, which then queues again', async ({ site }) => {
    const [a, b] = [await site.open(), await site.open()];
    const first = await a.acquire('a');
    const order = [];
    const alone = b.withLock('a', () => order.push('alone'));
    const [, node] = await until(async () => (await site.claims('a')).length === 2 && site.claims('a'));
    const rival = a.withLock('a', { id: 'rival' }, () => order.push('rival'));
    await until(async () => (await site.claims('a')).length === 3);
    await site.raw.call('remove', `${site.root}/a/${node}`);
    await first.release();
    await Promise.all([alone, rival]);
    expect(order).toEqual(['rival', 'alone']);
  });

  test.for([1, 2])(
    'with %i permits, waiters do not poll and a release wakes only the next',
    async (limit, { site }) => {
      // So long a lease that no check-in falls within the test.
      const options = { ttlMs: 600_000 };
      const holder = await site.open(options);
      const held = await Promise.all(Array.from({ length: limit }, () => holder.acquire('a', { limit })));
      const waiters = [];
      for (let index = 0; index < 4; index++) {
        const { locks, proxy } = await site.openByProxy(options);
        const lock = locks.acquire('a', { limit });
        lock.catch(() => {});
        await until(async () => (await site.claims('a')).length === limit + index + 1);
        waiters.push({ locks, proxy, lock });
      }
      // An inspection waits for the steps under way.
      for (const { locks } of waiters) await locks.inspect('a');
      const recordings = waiters.slice(limit).map(({ proxy }) => proxy.record());
      await held[0].release();
      await waiters[0].lock;
      await sleep(300);
      expect(recordings.flatMap((stop) => stop()).filter(({ data }) => data.includes(`${site.root}/a`))).toEqual([]);
    },
  );
});

describe.concurrent('sessions', () => {
  test.for(['free', 'held'])('a lost reply to a create on a %s name leaves no orphan', async (state, { site }) => {
    const { locks, proxy } = await site.openByProxy();
    const other = await site.open();
    const rival = state === 'held' && (await other.acquire('orphan'));
    const lost = loseReplyTo(proxy, '/orphan/');
    const call = locks.acquire('orphan');
    await lost;
    if (rival) await rival.release();
    const lock = await call;
    expect(await site.claims('orphan')).toHaveLength(1);
    expect((await other.inspect('orphan')).holders).toMatchObject([{ token: lock.token }]);
    expect(await lock.release()).toBe(true);
    await until(async () => (await site.names()).length === 0);
  });

  test('in a silent partition the holder is told first, stays lost, and its instance works again', async ({ site }) => {
    const { locks, proxy } = await site.openByProxy({ ttlMs: 3_000 });
    const other = await site.open();
    // The claim's own ttl is far off: only the session bounds it.
    const lock = await locks.acquire('a', { ttlMs: 600_000 });
    proxy.drop();
    const next = await other.acquire('a');
    expect([lock.held, lock.signal.aborted]).toEqual([false, true]);
    expect(next.token).toBeGreaterThan(lock.token);
    proxy.heal();
    await until(() => locks.withLock('b', () => true));
    expect(await locks.tryAcquire('a')).toBe(null);
    expect([lock.held, await lock.release(), next.held]).toEqual([false, false, true]);
    await next.release();
    expect((await locks.acquire('a')).token).toBeGreaterThan(next.token);
  });

  test('a release that cannot be sent is made good, though the session lives on', async ({ site }) => {
    const { locks, proxy } = await site.openByProxy({ ttlMs: 600_000 });
    const probe = new Probe(storeOf(site, { hosts: `127.0.0.1:${proxy.port}` }), 'p', 600_000);
    const { claim } = await probe.ask('a');
    await locks.close();
    proxy.refuse();
    await expect(probe.link.release(claim)).rejects.toThrow();
    expect(await site.claims('a')).toHaveLength(1);
    proxy.heal();
    await until(async () => (await site.names()).length === 0);
    expect(await probe.link.release(claim)).toBe(true);
    await probe.close();
  });

  test('a connection that goes silent is replaced, and the lock and the wait go on', async ({ site }) => {
    const { locks, proxy } = await site.openByProxy({ ttlMs: 8_000 });
    const other = await site.open();
    const [mine, theirs] = [await locks.acquire('mine'), await other.acquire('theirs')];
    const waiting = locks.acquire('theirs');
    await until(async () => (await site.claims('theirs')).length === 2);
    proxy.watch(({ connection }) => (connection === 0 ? proxy.drop() : proxy.heal()));
    await theirs.release();
    await waiting;
    expect(mine.held).toBe(true);
    await other.revoke('mine');
    expect(await aborted(mine)).toMatchObject({ reason: 'revoked' });
  });

  test('a server that hangs as it comes back from an outage is soon tried again', async ({ site }) => {
    const { locks, proxy } = await site.openByProxy({ ttlMs: 600_000 });
    // The first attempts are cut, and the next is left unanswered.
    proxy.watch(({ connection }) => {
      if (connection < 6) proxy.cut();
      else if (connection === 6) proxy.drop();
      else proxy.heal();
    });
    proxy.cut();
    await locks.withLock('a', { waitMs: 12_000 }, ({ held }) => expect(held).toBe(true));
  });

  test("a silent holder frees a lock within the call's shorter ttl", async ({ site }) => {
    const { locks, proxy } = await site.openByProxy({ ttlMs: 600_000 });
    const [long, brief] = [await locks.acquire('long'), await locks.acquire('brief', { ttlMs: 3_000 })];
    proxy.drop();
    await (await site.open()).acquire('brief', { waitMs: 15_000 });
    expect([brief.held, long.held]).toEqual([false, true]);
  });

  test('claims with different ttls queue in the order of the calls', async ({ site }) => {
    const locks = await site.open({ ttlMs: 40_000 });
    const ttls = [10_000, 40_000, 20_000, 40_000, 10_000, 60_000];
    const order = [];
    await Promise.all(ttls.map((ttlMs, index) => locks.withLock('a', { ttlMs }, () => order.push(index))));
    expect(order).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test('what a session cannot promise is refused, and leaves nothing', async ({ site }) => {
    const locks = await site.open({ ttlMs: 5_000 });
    const unsupported = { code: 'UNSUPPORTED' };
    await expect(locks.acquire('a', { renew: false, ttlMs: 5_001 })).rejects.toMatchObject(unsupported);
    // The server grants sessions of 2 seconds to 10 minutes.
    await expect(locks.acquire('a', { ttlMs: 1_999 })).rejects.toThrow(/minSessionTimeout/);
    await expect(site.open({ ttlMs: 1_999 })).rejects.toMatchObject(unsupported);
    const capped = createLocks(storeOf(site), { ttlMs: 30 * 86_400_000 });
    await expect(capped.acquire('a', { renew: false })).rejects.toThrow(/maxSessionTimeout/);
    expect(await capped.withLock('a', ({ remainingMs }) => remainingMs)).toBeLessThan(600_000);
    await capped.close();
    await until(async () => (await site.names()).length === 0);
  });
});

describe.concurrent('settings', () => {
  test('credentials guard the nodes, a wrong password fails at once, and neither is shown', async ({ site }) => {
    const as = (password) => site.url.replace('//', `//app:${password}@`);
    await using locks = await connect(as('s%2Fcret'));
    const lock = await locks.acquire('a');
    await expect(site.raw.children(`${site.root}/a`)).rejects.toMatchObject({ name: 'NO_AUTH' });
    const error = await connect(as('wr0ng'), { ttlMs: 600_000 }).catch((error) => error);
    expect(error).toMatchObject({ code: 'STORE_UNAVAILABLE', message: expect.stringContaining('denied access') });
    expect(inspect([error, locks, lock], { depth: 4 })).not.toMatch(/wr0ng|s\/cret/);
    await using second = createLocks(storeOf(site, { username: 'app', password: 's/cret' }));
    expect(await second.tryAcquire('a')).toBe(null);
    await lock.release();
  });

  test('the rights cdr on the root are enough, and diagnose names what is missing', async ({ site }) => {
    const { CREATE, DELETE, READ, ALL } = driver.Permission;
    const admin = await openRawClient(site.server.port, 'admin:pw');
    const rights = (permissions) => [
      new driver.ACL(permissions, new driver.Id('world', 'anyone')),
      new driver.ACL(ALL, new driver.Id('auth', '')),
    ];
    await admin.call('create', site.root, rights(CREATE | DELETE | READ));
    const locks = await site.open();
    expect(await locks.once('a', { keepMs: 1 }, () => 1)).toEqual({ ran: true, value: 1 });
    await until(async () => (await site.names()).length === 0);
    const probe = new Probe(storeOf(site), 'p', 10_000);
    expect(await probe.link.diagnose()).toEqual([
      { topic: 'version', detail: expect.stringMatching(/^ZooKeeper 3\.\d+/) },
      { topic: 'topology', detail: `127.0.0.1:${site.server.port} standalone` },
      { topic: 'session timeout', detail: '10000 ms, for a ttlMs of 10000' },
      { topic: 'permissions', detail: expect.stringMatching(/^sufficient/) },
    ]);
    await admin.call('setACL', site.root, rights(READ));
    expect((await probe.link.diagnose()).at(-1).remedy).toMatch(/cdr/);
    await expect(locks.acquire('b')).rejects.toThrow(/denied access to ".*\/b"/);
    await probe.close();
    admin.close();
  });

  test('a server that is not ZooKeeper is an outage, and no crash', async () => {
    const server = createServer((socket) => socket.on('error', () => {}).end('\0\0\0\x01?'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const call = connect(`zookeeper://127.0.0.1:${server.address().port}`, { ttlMs: 1_000 });
    await expect(call).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    server.close();
  });

  test('bad options are refused', async ({ site }) => {
    const bad = [
      [{ hosts: undefined }, /hosts must be/],
      [{ hosts: [] }, /hosts must name/],
      [{ hosts: '127.0.0.1:2181/locks' }, /hosts must name/],
      [{ root: 'locks' }, /root must be/],
      [{ root: '/a/../b' }, /root must be/],
      [{ root: '/' }, /root must be/],
      [{ root: '/zookeeper/locks' }, /root must be/],
      [{ username: 'app' }, /password must be/],
      [{ acl: 'creator' }, /needs a username/],
      [{ sweepMs: 0 }, /sweepMs must be/],
      [{ prefix: 'x' }, /Unknown option "prefix"/],
    ];
    for (const [options, message] of bad) expect(() => storeOf(site, options)).toThrow(message);
    await expect(connect(`${site.url}?ttl=1`)).rejects.toThrow(/Unknown option "ttl"/);
    await expect(connect(`${site.url}?sweepMs=soon`)).rejects.toThrow(/sweepMs must be/);
    await expect(connect('zookeeper:///locks')).rejects.toThrow(/hosts must name/);
  });
});

test('no session owns more paths than the transaction that ends it can carry', async ({ site }) => {
  const locks = await site.open({ sweepMs: 100 });
  const held = await locks.acquire(Array.from({ length: 800 }, (_, index) => `${'/'.repeat(500)}${index}`));
  const sessions = (await site.server.ask('dump'))
    .split(/^0x\w+:$/m)
    .filter((paths) => paths.includes(`${site.root}/`));
  expect(sessions.length).toBeGreaterThan(1);
  for (const paths of sessions) expect(paths.length).toBeLessThan(1_000_000);
  expect(await held.release()).toBe(true);
});

test('names that are taken are queued for in shared transactions, as are those that are free', async ({ site }) => {
  const [a, b] = [await site.open(), await site.open()];
  const transactions = async () => Number(/Zxid: (\w+)/.exec(await site.server.ask('srvr'))[1]);
  const names = Array.from({ length: 640 }, (_, index) => `name${index}`);
  const held = await Promise.all(names.map((name) => a.acquire(name)));
  // The first calls teach each side that the other is there.
  const serve = async (from, to) => {
    const calls = names.slice(from, to).map((name) => b.withLock(name, () => {}));
    await until(async () => (await site.claims(names[to - 1])).length === 2);
    await Promise.all([...calls, ...held.slice(from, to).map((lock) => lock.release())]);
    await until(async () => (await site.names()).length === names.length - to);
  };
  await serve(0, 40);
  const before = await transactions();
  await serve(40, 640);
  expect((await transactions()) - before).toBeLessThan(450);
});

test("a renewal passes the releases that are waiting their turn, and learns of its lock's deletion", async ({
  site,
}) => {
  const probe = new Probe(storeOf(site), 'p', 60_000);
  const asked = await Promise.all(Array.from({ length: 2_000 }, (_, index) => probe.ask(`name${index}`)));
  const [{ claim }, ...others] = asked;
  await probe.link.inspect(claim.name, 1);
  const [node] = await site.claims(claim.name);
  let released = 0;
  const releases = others.map((other) => probe.link.release(other.claim).then(() => released++));
  await site.raw.call('remove', `${site.root}/${claim.name}/${node}`);
  expect(await probe.link.renew(claim, true)).toEqual({ state: 'gone' });
  expect(released).toBeLessThan(1_700);
  await Promise.all(releases);
  await probe.close();
});

test('a restart keeps the locks, and tokens rise', async ({ site }) => {
  const [a, b] = [await site.open({ ttlMs: 60_000 }), await site.open({ ttlMs: 60_000 })];
  const lock = await a.acquire('a');
  await site.server.restart();
  expect(await b.tryAcquire('a')).toBe(null);
  expect(await lock.release()).toBe(true);
  expect((await b.acquire('a')).token).toBeGreaterThan(lock.token);
});
