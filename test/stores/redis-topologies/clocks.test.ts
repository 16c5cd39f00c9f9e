import { existsSync, readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { tempFolder } from '../../support/folders.ts';
import { freePort } from '../../support/ports.ts';
import { startServer } from '../../support/processes.ts';
import { findProgram } from '../../support/programs.ts';
import { startRedis } from '../../support/redis.ts';
import { until } from '../../support/until.ts';
import { expectKept, later, open, running } from './contest.ts';

const GRACE_MS = 2_000;
const HOUR_MS = 3_600_000;

/** A server whose wall clock `step('-1h')` sets, relative to ours. */
async function startSteppedRedis() {
  const libraries = () => readdirSync('/usr/lib').map((arch) => `/usr/lib/${arch}/faketime/libfaketimeMT.so.1`);
  const library = await findProgram(() => libraries().find(existsSync), 'libfaketime');
  const program = await findProgram(process.env.REDIS_SERVER ?? 'redis-server', 'redis-server');
  const [cwd, port] = [tempFolder(), await freePort()];
  const file = join(cwd, 'offset');
  const step = (offset: string) => {
    writeFileSync(`${file}.next`, offset);
    renameSync(`${file}.next`, file);
  };
  step('+0');
  // The C library's allocator goes ahead of jemalloc, which reads the clock while libfaketime is still starting.
  const env = {
    LD_PRELOAD: `${library} libc.so.6`,
    FAKETIME_TIMESTAMP_FILE: file,
    FAKETIME_NO_CACHE: '1',
    DONT_FAKE_MONOTONIC: '1',
  };
  const url = `redis://127.0.0.1:${port}`;
  const args = ['--port', `${port}`, '--bind', '127.0.0.1', '--save', ''];
  const server = await startServer(program, args, { cwd, env, ready: () => open(url, 0, 'URL', { ttlMs: 500 }) });
  later(() => server.kill());
  return { url, step };
}

test.concurrent("when the server's clock steps back, locks are kept and tokens go on rising", async () => {
  const { url, step } = await startSteppedRedis();
  const locks = await open(url, GRACE_MS);
  const lock = await locks.acquire('car');
  step('-1h');
  // Valkey may show the old time for a moment longer.
  await until(async () => (await locks.inspect('car')).now < Date.now() - HOUR_MS / 2);
  await expectKept(lock, await open(url, GRACE_MS));
});

test.concurrent("when the server's clock steps past a lease, the holder is told and later tokens are larger", async () => {
  const { url, step } = await startSteppedRedis();
  const locks = await open(url, GRACE_MS);
  const lock = await locks.acquire('car');
  step('+1h');
  await until(() => lock.signal.aborted);
  const tokens = [lock.token, await locks.withLock('car', ({ token }) => token)];
  step('+0');
  tokens.push(await locks.withLock('car', ({ token }) => token));
  expect(tokens[1]).toBeGreaterThan(tokens[0]);
  expect(tokens[2]).toBeGreaterThan(tokens[1]);
});

test("steps of the client's clock change nothing", async () => {
  const redis = await running(startRedis());
  const locks = await open(redis.url, 0, 'URL', { ttlMs: 1_500 });
  const lock = await locks.acquire('car');
  try {
    for (const offsetMs of [HOUR_MS, -2 * HOUR_MS]) {
      vi.setSystemTime(Date.now() + offsetMs);
      const { holders } = await locks.inspect('car');
      await until(async () => (await locks.inspect('car')).holders[0].expiresAt > holders[0].expiresAt + 100);
    }
    await expectKept(lock, await open(redis.url, 0));
  } finally {
    vi.useRealTimers();
  }
});
