import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { tempFolder } from '../support/folders.ts';
import { freePort } from '../support/ports.ts';
import { until } from '../support/until.ts';
import { BIN, lockstead, start, stateOf, useRedis } from './lockstead.ts';
import { startShell } from './shell.ts';

const store = useRedis();
const run = (...args) => lockstead(store.url, 'run', ...args);
const statusOf = async (running) => (await running.ended).status;
const waiters = async (name) => (await store.locks.inspect(name)).waiters.length;

describe.concurrent('run', () => {
  test('passes arguments, streams and the exit status through, and releases', async () => {
    const words = ['a b', '$HOME', '*', '', '-n', '--', '--help'];
    const script = 'cat; printf "[%s]" "$@"; echo oops >&2; exit 7';
    const running = run('through', '--', 'sh', '-c', script, 'sh', ...words);
    running.stdin.end('input\n');
    const stdout = `input\n${words.map((word) => `[${word}]`).join('')}`;
    expect(await running.ended).toEqual({ status: 7, stdout, stderr: 'oops\n' });
    expect((await store.locks.inspect('through')).holders).toEqual([]);
  });

  test('gives the command its name, its token, and an environment that no shell has touched', async () => {
    const name = '-$(a) "b"\n锁';
    const before = await store.locks.withLock(name, ({ token }) => token);
    const running = start(store.url, process.execPath, [BIN, 'run', '--', name, 'env', '-0'], { 'a.b': 'kept' });
    const { stdout, ...rest } = await running.ended;
    const env = Object.fromEntries(stdout.split('\0').map((entry) => entry.split(/=(.*)/s)));
    expect(rest).toEqual({ status: 0, stderr: '' });
    expect(env).toMatchObject({ LOCKSTEAD_NAME: name, 'a.b': 'kept' });
    expect(Number(env.LOCKSTEAD_TOKEN)).toBeGreaterThan(before);
  });

  test('waits its turn in silence, or gives up as flock does', async () => {
    const lock = await store.locks.acquire('busy');
    const patient = run('busy', '-c', 'echo entered');
    expect(await run('-n', 'busy', '--', 'echo').ended).toEqual({ status: 1, stdout: '', stderr: '' });
    expect(await statusOf(run('busy', '-w', '1', '-E', '9', '--', 'echo'))).toBe(9);
    await until(async () => (await waiters('busy')) === 1);
    expect(patient.printed.stdout).toBe('');
    await lock.release();
    expect(await patient.ended).toEqual({ status: 0, stdout: 'entered\n', stderr: '' });
  });

  test('shares with -s, and counts with --limit', async () => {
    await store.locks.acquire('read', { mode: 'shared' });
    await store.locks.acquire('permits', { limit: 2 });
    const tries = [['-s', 'read'], ['-x', 'read'], ['--limit', '2', 'permits'], ['permits']];
    expect(await Promise.all(tries.map((args) => statusOf(run('-n', ...args, '--', 'true'))))).toEqual([0, 1, 0, 1]);
  });

  test('a signal ends a wait, and leaves the queue', async () => {
    await store.locks.acquire('cancelled');
    const running = run('cancelled', '--', 'echo');
    await until(() => waiters('cancelled'));
    process.kill(running.pid, 'SIGTERM');
    expect(await running.ended).toEqual({ status: 143, stdout: '', stderr: '' });
    expect(await waiters('cancelled')).toBe(0);
  });

  test('signals reach the command, which keeps the lock while it cleans up', async () => {
    const names = ['HUP', 'INT', 'QUIT', 'USR1', 'USR2', 'TERM'];
    const script = `for s in ${names.join(' ')}; do trap "echo $s" $s; done; echo up; until read x; do :; done; exit 3`;
    const running = run('signals', '-c', script);
    let expected = 'up\n';
    for (const name of names) {
      await until(() => running.printed.stdout === expected);
      process.kill(running.pid, `SIG${name}`);
      expected += `${name}\n`;
    }
    await until(() => running.printed.stdout === expected);
    expect(await store.locks.tryAcquire('signals')).toBe(null);
    running.stdin.write('\n');
    expect(await running.ended).toEqual({ status: 3, stdout: expected, stderr: '' });
  });

  test('what a command leaves behind may finish, or is stopped before the release; a daemon stays', async () => {
    const daemon = 'setsid sleep 60 > /dev/null 2>&1';
    const running = run('left', '-c', `(sleep 0.1; echo flushed) & ${daemon} & d=$!; sleep 60 & echo $! $d > pids`);
    const pids = (await until(() => running.read('pids'))).trim().split(' ');
    expect(await store.locks.withLock('left', () => pids.map(stateOf))).toEqual(['gone', 'running']);
    process.kill(Number(pids[1]));
    expect(await running.ended).toEqual({ status: 0, stdout: 'flushed\n', stderr: expect.stringContaining('setsid') });
  });

  test.for([
    [127, 'no-such-program', 'command not found: "no-such-program"'],
    [126, '/etc/passwd', 'cannot run "/etc/passwd": permission denied'],
  ])('exits with %i for %s', async ([status, program, line]) => {
    expect(await run(program, '--', program).ended).toEqual({ status, stdout: '', stderr: `lockstead: ${line}\n` });
  });

  test('a store that is down is not "busy", and the command does not run', async () => {
    const url = `redis://:hunter2@127.0.0.1:${await freePort()}`;
    const { status, stdout, stderr } = await lockstead(url, 'run', '-w', '1', 'x', '--', 'echo').ended;
    expect([status, stdout]).toEqual([69, '']);
    expect(stderr).toMatch(/^lockstead: [^\n]*store[^\n]*\n$/);
    expect(stderr).not.toContain('hunter2');
  });

  test('processes that share a file lose no update', async () => {
    const folder = tempFolder();
    const count = join(folder, 'count');
    const add = `n=$(cat ${count} 2>/dev/null); sleep 0.1; echo $((n + 1)) | tee ${count}`;
    const runs = [1, 2, 3].map(
      () => lockstead(undefined, '--store', `file:${folder}/l.db`, 'run', 'x', '-c', add).ended,
    );
    const outputs = (await Promise.all(runs)).map(({ stdout, stderr }) => stdout + stderr);
    expect(outputs.sort()).toEqual(['1\n', '2\n', '3\n']);
  });
});

describe.concurrent('once', () => {
  const once = (name, script) => lockstead(store.url, 'once', name, '--keep', '1h', '-c', script).ended;

  test('runs on one of the hosts that try, and the others succeed in silence', async () => {
    const results = [
      ...(await Promise.all([once('job', 'echo ran'), once('job', 'echo ran')])),
      await once('job', 'id'),
    ];
    expect(results.map(({ status, stderr }) => [status, stderr])).toEqual(Array(3).fill([0, '']));
    expect(results.map(({ stdout }) => stdout).join('')).toBe('ran\n');
  });

  test('does not remember a failure', async () => {
    expect((await once('flaky', 'exit 4')).status).toBe(4);
    expect((await once('flaky', 'echo ran')).stdout).toBe('ran\n');
  });
});

describe.concurrent('on a terminal', () => {
  test('a wait says whom it is for, and Ctrl-C ends it', async () => {
    await store.locks.acquire('announced');
    const shell = await startShell(store.url);
    shell.type('lockstead run announced -- true');
    await shell.sees(/lockstead: waiting for "announced", held by the-test \(for [\d.]+m?s\)/);
    shell.press('\x03');
    await shell.sees(/prompt> /);
    shell.type('echo "status=$?"');
    expect((await shell.sees(/status=(\d+)/))[1]).toBe('130');
    await shell.kill();
  });

  test('lockstead leaves its settings as the command did', async () => {
    const shell = await startShell(store.url);
    shell.type('lockstead run settings -- stty -ixon; stty -a');
    expect((await shell.sees(/(-?)ixon -?ixoff/))[1]).toBe('-');
    await shell.kill();
  });

  test('the command has the terminal, stops on Ctrl-Z, and gets each signal once', async () => {
    const SCRIPT = `
      process.on('SIGINT', () => console.log('got INT')).on('SIGUSR2', () => console.log('got USR2'));
      new tty.ReadStream(fs.openSync('/dev/tty')).on('data', (line) => console.log('read', String(line)) || process.exit(5));
      console.log(['pids', process.pid, process.ppid, [0, 1, 2].every(tty.isatty)].join(' '));`;
    const shell = await startShell(store.url, { SCRIPT });
    shell.type('lockstead run interactive -- "$NODE" -e "$SCRIPT"');
    const [, command, parent] = await shell.sees(/pids (\d+) (\d+) true/);

    // Several times, because two signals that come close together can count as one.
    for (let press = 0; press < 8; press++) {
      shell.press('\x03');
      await shell.sees(/got INT/);
      process.kill(Number(parent), 'SIGUSR2');
      await shell.sees(/got USR2/);
    }
    process.kill(Number(parent), 'SIGINT');
    await shell.sees(/got INT/);

    shell.press('\x1a');
    await shell.sees(/prompt> /);
    await until(() => stateOf(command) === 'stopped');
    shell.type('fg; echo "status=$?"');
    await until(() => stateOf(command) === 'running');
    shell.type('secret');
    await shell.sees(/read secret/);
    expect((await shell.sees(/status=(\d+)/))[1]).toBe('5');
    expect(shell.printed.stdout.match(/got INT/g)).toHaveLength(9);
    await shell.kill();
  });
});
