import { readFileSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { startProxy } from '../support/proxy.ts';
import { until } from '../support/until.ts';
import { BIN, start, stateOf, useRedis } from './lockstead.ts';
import { startShell } from './shell.ts';

const store = useRedis();
const TTL = '5s';
vi.setConfig({ maxConcurrency: 8 });

/** A command that notes SIGTERM and carries on, with children that ignore it and hide in each way that they can. */
const STUBBORN = `
  trap '' TERM
  sleep 60 & echo $! >> pids
  env -i sleep 60 & echo $! >> pids
  (sleep 60 & echo $! >> pids)
  (setsid sleep 60 & echo $! >> pids)
  [ -t 0 ] || (env -i sleep 60 & echo $! >> pids)
  echo $$ >> pids
  trap 'echo TERM > told' TERM
  echo $PPID > parent
  until wait; do :; done`;

async function startStubborn(where: string, name: string, url = store.url) {
  const line = `run ${name} --ttl ${TTL} -c "$STUBBORN"`;
  const session =
    where === 'on a terminal'
      ? await startShell(url, { STUBBORN })
      : start(url, 'sh', ['-c', `exec "$0" "$1" ${line}`, process.execPath, BIN], { STUBBORN });
  session.type?.(`lockstead ${line}`);
  const lockstead = Number(await until(() => session.read('parent')));
  const pids = session.read('pids').trim().split('\n');
  const survivors = () => pids.filter((pid) => stateOf(pid) !== 'gone');
  expect(survivors().length).toBeGreaterThanOrEqual(5);
  return {
    session,
    lockstead,
    survivors,
    /** Queues for the lock, and checks in its first instant that the command was warned and has gone. */
    expectGoneOnEntry: () =>
      store.locks.withLock(name, () => {
        expect(survivors()).toEqual([]);
        expect(session.read('told')).toBe('TERM\n');
      }),
    async status() {
      if (!session.type) return (await session.ended).status;
      session.type('echo "status=$?"');
      const [, status] = await session.sees(/status=(\d+)/);
      await session.kill();
      return Number(status);
    },
  };
}

const PLACES = ['with no terminal', 'on a terminal'];

describe.for(PLACES)('%s, the next holder finds it all gone', { concurrent: true }, (where) => {
  const named = (name) => `${name}-${where.length}`;

  test('when the lock is revoked', async () => {
    const run = await startStubborn(where, named('revoked'));
    await Promise.all([run.expectGoneOnEntry(), store.locks.revoke(named('revoked'))]);
    expect(await run.status()).toBe(75);
  });

  test('when the store goes silent', async () => {
    const proxy = await startProxy(store.redis.port);
    const run = await startStubborn(where, named('silent'), `redis://127.0.0.1:${proxy.port}?recoveryGraceMs=0`);
    proxy.drop();
    await run.expectGoneOnEntry();
    expect(await run.status()).toBe(75);
    await proxy.stop();
  });

  test('when lockstead is killed', async () => {
    const run = await startStubborn(where, named('killed'));
    process.kill(run.lockstead, 'SIGKILL');
    await run.expectGoneOnEntry();
    await run.session.kill();
  });

  test('when lockstead is frozen', async () => {
    const run = await startStubborn(where, named('frozen'));
    process.kill(run.lockstead, 'SIGSTOP');
    await run.expectGoneOnEntry();
    if (run.session.type) run.session.type('fg');
    else process.kill(run.lockstead, 'SIGCONT');
    expect(await run.status()).toBe(75);
  });

  test('when its whole process group is frozen', async () => {
    const run = await startStubborn(where, named('group'));
    process.kill(-run.lockstead, 'SIGSTOP');
    await run.expectGoneOnEntry();
    process.kill(run.lockstead, 'SIGKILL');
    await run.session.kill();
  });

  test('when the watchdog is killed', async () => {
    const run = await startStubborn(where, named('unwatched'));
    const [watchdog] = readFileSync(`/proc/${run.lockstead}/task/${run.lockstead}/children`, 'utf8').split(' ');
    expect(readFileSync(`/proc/${watchdog}/cmdline`, 'utf8')).toContain('WATCHDOG');
    process.kill(Number(watchdog), 'SIGKILL');
    await run.expectGoneOnEntry();
    expect(await run.status()).toBe(75);
  });

  test('when the command is killed and its children are not', async () => {
    const run = await startStubborn(where, named('orphans'));
    const [, withoutEnvironment, ...others] = run.survivors();
    // The documented limit: on a terminal, nothing leads to an orphan that has also cleared its environment.
    if (run.session.type) process.kill(Number(withoutEnvironment), 'SIGKILL');
    process.kill(Number(others.at(-1)), 'SIGKILL');
    expect(await store.locks.withLock(named('orphans'), run.survivors)).toEqual([]);
    expect(await run.status()).toBe(137);
  });

  test('but a healthy lock keeps it running for longer than its ttl', async () => {
    const run = await startStubborn(where, named('healthy'));
    const before = run.survivors();
    await expect(store.locks.acquire(named('healthy'), { waitMs: 5500 })).rejects.toThrow('is held by');
    expect(run.survivors()).toEqual(before);
    expect(() => run.session.read('told')).toThrow('ENOENT');
    await store.locks.revoke(named('healthy'));
    expect(await run.status()).toBe(75);
  });
});
