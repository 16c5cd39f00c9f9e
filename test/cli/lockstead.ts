import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { connect, type Locks } from '../../src/index.ts';
import { ROOT } from '../package/compile.ts';
import { tempFolder } from '../support/folders.ts';
import { startProcess } from '../support/processes.ts';
import { type Redis, startRedis } from '../support/redis.ts';

export const BIN = join(ROOT, 'dist/cli.cjs');

/** A Redis for the tests of one file, and an instance of their own on it. */
export function useRedis() {
  const store = {} as { redis: Redis; url: string; locks: Locks };
  beforeAll(async () => {
    store.redis = await startRedis();
    store.url = `${store.redis.url}?recoveryGraceMs=0`;
    store.locks = await connect(store.url, { owner: 'the-test' });
  });
  afterAll(async () => {
    await store.locks.close({ timeoutMs: 0 });
    await store.redis.stop();
  });
  return store;
}

/** Starts a program with no terminal, in an empty folder, with `url` as LOCKSTEAD_URL. */
export function start(url: string | undefined, program: string, args: string[], env = {}) {
  const folder = tempFolder();
  const options = { cwd: folder, stdio: 'pipe', env: { ...process.env, LOCKSTEAD_URL: url, ...env } } as const;
  const running = startProcess(program, args, options);
  const printed = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    running.child[stream].setEncoding('utf8').on('data', (text) => {
      printed[stream] += text;
    });
  }
  return {
    pid: running.pid,
    stdin: running.child.stdin,
    printed,
    kill: running.kill,
    read: (file) => readFileSync(join(folder, file), 'utf8'),
    /** Once nothing has its output open, which a child that it left behind would. */
    ended: once(running.child, 'close').then(([code, signal]) => ({ status: code ?? signal, ...printed })),
  };
}

export const lockstead = (url: string | undefined, ...args: string[]) => start(url, process.execPath, [BIN, ...args]);

/** A zombie is not running: a container's first process may never reap it. */
export function stateOf(pid: number | string): 'running' | 'stopped' | 'gone' {
  try {
    const [, state] = /.*\) (\w)/.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    return 'ZX'.includes(state) ? 'gone' : state === 'T' ? 'stopped' : 'running';
  } catch {
    return 'gone';
  }
}
