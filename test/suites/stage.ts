import { randomUUID } from 'node:crypto';
import { afterAll } from 'vitest';
import { type ConnectOptions, connect, type Locks } from '../../src/index.ts';
import { type Child, startChild } from '../support/child.ts';
import type { Deployment } from '../support/fixture.ts';
import { until } from '../support/until.ts';

/** The short lease that scenarios wait out. */
export const TTL_MS = 1_500;
/** A lease that no scenario outlives, and whose check-ins are too rare to hide a lost wake-up. */
export const LONG_MS = 30_000;

export const newName = () => `scenario-${randomUUID()}`;

/** Makes instances, children and proxies on a deployment, and clears them away after the enclosing `describe`. */
export function stageOn(deployment: () => Pick<Deployment, 'url' | 'options' | 'lacks' | 'route'>) {
  const endings: (() => unknown)[] = [];
  afterAll(() => Promise.all(endings.map((end) => end())));

  /** It has taken a lock once, so its connections are made and any pause is over. */
  async function open(options: ConnectOptions = {}, url = deployment().url): Promise<Locks> {
    const all = { ...deployment().options, ttlMs: LONG_MS, ...options };
    // `connect` waits for only one ttl, which a short one can spend on loading the driver.
    const locks = await until(() => connect(url, all));
    endings.push(() => locks.close({ timeoutMs: 0 }));
    locks.on('warning', () => {});
    await until(() => locks.withLock(newName(), () => true));
    return locks;
  }

  async function child(options: ConnectOptions = {}, url = deployment().url): Promise<Child> {
    const started = await until(() => startChild(url, { ...deployment().options, ttlMs: TTL_MS, ...options }));
    endings.push(() => started.kill());
    await until(() => started.run(({ locks }, name) => locks.withLock(name, () => true), newName()));
    return started;
  }

  /** `network` does to all of the route's proxies what can be done to one. */
  async function route() {
    const { url, proxies } = await deployment().route();
    endings.push(...proxies.map((proxy) => proxy.stop));
    const toAll = (method: string) => [method, (...args) => proxies.map((proxy) => proxy[method](...args))];
    return { url, proxies, network: Object.fromEntries(['cut', 'refuse', 'drop', 'hold', 'delay', 'heal'].map(toAll)) };
  }

  return {
    open,
    child,
    route,
    async behindProxy(options?: ConnectOptions) {
      const way = await route();
      return { ...way, locks: await open(options, way.url) };
    },
    /** Resolves once this many claims wait for the name. Where waiters are not shown, one round trip must do. */
    queued: (observer: Locks, name: string, count = 1) =>
      until(
        async () => (await observer.inspect(name)).waiters.length >= count || deployment().lacks?.includes('waiters'),
      ),
  };
}

export type Stage = ReturnType<typeof stageOn>;
