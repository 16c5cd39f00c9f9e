import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { afterAll, describe, expect } from 'vitest';
import { onOneServer } from '../../stores/zookeeper/site.ts';
import { compileWithCurator } from '../../support/curator.ts';
import { tempFolder } from '../../support/folders.ts';
import { type Running, startProcess } from '../../support/processes.ts';
import { findProgram } from '../../support/programs.ts';
import { until } from '../../support/until.ts';
import { QUICK_JVM } from '../../support/zookeeper.ts';

const test = onOneServer();
const here = (file) => fileURLToPath(new URL(file, import.meta.url));

const COMMANDS = {
  Curator: () => compileWithCurator(here('CuratorPeer.java'), QUICK_JVM),
  async kazoo() {
    await findProgram('/usr/lib/python3/dist-packages/kazoo', 'python3-kazoo');
    return ['/usr/bin/python3', here('kazoo-peer.py')];
  },
};

describe.for(Object.keys(COMMANDS))('beside %s', { timeout: 120_000 }, (library) => {
  let running: Running;
  let answers: AsyncIterator<string>;
  afterAll(() => running?.kill());

  async function peer({ server, root }, command, name, ...rest) {
    if (!running) {
      const [program, ...args] = await COMMANDS[library]();
      running = startProcess(program, [...args, `127.0.0.1:${server.port}`], { stdio: 'pipe' });
      answers = createInterface(running.child.stdout)[Symbol.asyncIterator]();
    }
    running.child.stdin.write(`${[command, `${root}/${name}`, ...rest].join(' ')}\n`);
    const { value } = await answers.next();
    if (value === undefined) throw new Error(running.output);
    return value === 'true';
  }

  const queued = (site, count) => until(async () => (await site.claims('a')).length === count, 60_000);

  test('its holder keeps us out, is shown, and wakes us', async ({ site }) => {
    const locks = await site.open();
    expect(await peer(site, 'acquire', 'a', 20_000)).toBe(true);
    expect(await locks.tryAcquire('a')).toBe(null);
    expect(await locks.tryAcquire('a', { mode: 'shared' })).toBe(null);
    expect((await locks.inspect('a')).holders).toMatchObject([{ foreign: `a node of ${library}`, token: null }]);
    const waiting = locks.acquire('a');
    await queued(site, 2);
    await peer(site, 'release', 'a');
    await waiting;
    expect(await peer(site, 'acquire', 'a', 200)).toBe(false);
  });

  test.for([{}, { mode: 'shared' }, { limit: 3 }])(
    'our holder keeps it out, and wakes it: %j',
    async (options, { site }) => {
      const locks = await site.open();
      const lock = await locks.acquire('a', options);
      expect(await peer(site, 'acquire', 'a', 200)).toBe(false);
      const waiting = peer(site, 'acquire', 'a', 20_000);
      await queued(site, 2);
      await lock.release();
      expect(await waiting).toBe(true);
      await peer(site, 'release', 'a');
    },
  );

  test('a forced revocation removes its holder', async ({ site }) => {
    const locks = await site.open();
    await peer(site, 'acquire', 'a', 20_000);
    await locks.revoke('a');
    expect(await locks.tryAcquire('a')).toBe(null);
    await locks.revoke('a', { force: true });
    expect(await locks.tryAcquire('a')).not.toBe(null);
  });

  test('a counter that both raise loses no update', async ({ site }) => {
    const instances = [await site.open(), await site.open()];
    await site.raw.call('create', `${site.root}/a`);
    const file = join(tempFolder(), 'count');
    await writeFile(file, '0');
    let ours = 0;
    let finished = false;
    const raise = async () => {
      const count = Number(await readFile(file, 'utf8'));
      await sleep(1);
      await writeFile(file, `${count + 1}`);
      ours++;
    };
    const theirs = peer(site, 'count', 'a', file, 40).finally(() => {
      finished = true;
    });
    const keepRaising = async (locks) => {
      while (!finished) await locks.withLock('a', raise);
    };
    await Promise.all([theirs, ...instances.map(keepRaising)]);
    expect(ours).toBeGreaterThan(10);
    expect(await readFile(file, 'utf8')).toBe(`${ours + 40}`);
  });
});
