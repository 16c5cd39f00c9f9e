import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import type { Lock, Locks } from '../../src/index.ts';
import { pending, soon } from '../../src/testing/wait.ts';
import type { TcpProxy } from '../support/proxy.ts';
import { until } from '../support/until.ts';
import { newName, type Stage, TTL_MS } from './stage.ts';

/** Resolves when a server next sends something to the client. */
function nextReply(proxies: readonly TcpProxy[]): Promise<void> {
  return new Promise((resolve) => {
    for (const proxy of proxies) proxy.watch(({ direction }) => direction === 'down' && resolve());
  });
}

export function networkScenarios(stage: Stage): void {
  let direct: Locks;
  beforeAll(async () => {
    direct = await stage.open();
  });

  test.concurrent('a holder whose traffic is dropped is told before the next enters, and works again later', async () => {
    const [{ locks, network }, name] = [await stage.behindProxy({ ttlMs: TTL_MS }), newName()];
    const lock = await locks.acquire(name);
    let told = false;
    lock.signal.addEventListener('abort', () => {
      told = true;
    });
    network.drop();
    expect(await soon(direct.withLock(name, () => told))).toBe(true);
    expect(await soon(lock.release())).toBe(false);
    network.heal();
    expect(await until(() => locks.withLock(name, ({ token }) => token))).toBeGreaterThan(lock.token);
  });

  test.concurrent.for(['reply', 'wake-up'])('a grant whose %s is delayed past the ttl lets nobody in', async (how) => {
    const [{ locks, network, proxies }, name] = [await stage.behindProxy({ ttlMs: TTL_MS }), newName()];
    const first = how === 'wake-up' ? await direct.acquire(name) : undefined;
    if (!first) network.hold('down');
    const replied = nextReply(proxies);
    const late = pending(locks.withLock(name, ({ token }) => token).catch(({ code }) => code));
    await replied;
    if (first) {
      await stage.queued(direct, name);
      network.hold('down');
      await first.release();
    }
    // Its renewals must not get through either, or the claim would not lapse.
    network.hold('up');
    const rival = await soon(direct.acquire(name));
    network.heal();
    await until(() => locks.inspect(name));
    if (late.settled) expect(await late).toBe('STORE_UNAVAILABLE');
    expect(await rival.release()).toBe(true);
    expect(await late).toSatisfy((outcome) => outcome === 'STORE_UNAVAILABLE' || outcome > rival.token);
  });

  test.concurrent('a lost reply to an acquire gives the lock, not "busy"', async () => {
    const [{ locks, network, proxies }, name] = [await stage.behindProxy(), newName()];
    network.drop('down');
    const call = pending(locks.tryAcquire(name));
    await nextReply(proxies);
    network.heal();
    expect((await soon(call))?.held).toBe(true);
    expect((await direct.inspect(name)).holders).toHaveLength(1);
    await (await call).release();
    await soon(direct.acquire(name));
  });

  test.concurrent('a lost reply to a release does not make finished work throw', async () => {
    const [{ locks, network, proxies }, name] = [await stage.behindProxy(), newName()];
    const result = await locks.withLock(name, () => {
      network.drop('down');
      nextReply(proxies).then(network.heal);
      return 'done';
    });
    expect(result).toBe('done');
    await soon(direct.acquire(name));
  });

  test.concurrent('a release that could not be sent is sent once the store is back', async () => {
    const [{ locks, network }, name] = [await stage.behindProxy(), newName()];
    const lock = await locks.acquire(name);
    network.refuse();
    expect(await soon(lock.release())).toBe(true);
    network.heal();
    await soon(direct.acquire(name));
  });

  test.concurrent('a waiter whose connections were down at the release still enters promptly', async () => {
    const [{ locks, network }, name] = [await stage.behindProxy(), newName()];
    const holder = await direct.acquire(name);
    const waiter = pending(locks.acquire(name));
    await stage.queued(direct, name);
    await locks.inspect(name);
    network.refuse();
    await holder.release();
    network.heal();
    expect((await soon(waiter)).token).toBeGreaterThan(holder.token);
  });

  test.concurrent('a holder keeps its lock when its connections are cut', async () => {
    const [{ locks, network }, name] = [await stage.behindProxy({ ttlMs: 2 * TTL_MS }), newName()];
    const lock = await locks.acquire(name);
    network.cut();
    await sleep(2.1 * TTL_MS);
    expect([lock.held, await direct.tryAcquire(name), await lock.release()]).toEqual([true, null, true]);
  });

  test.concurrent('a leader campaigns again after an outage', async () => {
    const { locks, network } = await stage.behindProxy({ ttlMs: TTL_MS });
    const terms: Lock[] = [];
    const led = await locks.lead(newName(), async (lock) => {
      if (terms.push(lock) > 1) return 'again';
      network.refuse();
      await once(lock.signal, 'abort');
      // Long enough for a campaign to fail, too.
      sleep(1.8 * TTL_MS).then(network.heal);
    });
    expect(led).toBe('again');
    expect(terms.at(-1).token).toBeGreaterThan(terms[0].token);
  });

  test.concurrent('a process that closes while the store is silent exits', async () => {
    const { url, network } = await stage.route();
    const [child, name] = [await stage.child({}, url), newName()];
    await child.acquire(name);
    network.drop();
    child.release(name);
    expect(await soon(child.close())).toBe(0);
  });
}
