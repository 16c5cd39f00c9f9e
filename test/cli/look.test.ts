import { describe, expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../src/cli/durations.ts';
import { connect } from '../../src/index.ts';
import { startRedis } from '../support/redis.ts';
import { until } from '../support/until.ts';
import { BIN, lockstead, start, useRedis } from './lockstead.ts';

const store = useRedis();
const ask = (...args) => lockstead(store.url, ...args).ended;
const rowsOf = ({ stdout }) =>
  stdout
    .trimEnd()
    .split('\n')
    .map((line) => line.split(/ {2,}/));
const DURATION = expect.stringMatching(/^[\d.]+m?s$/);

async function queueFor(name, options) {
  const before = (await store.locks.inspect(name)).waiters.length;
  store.locks.acquire(name, options).catch(() => {});
  await until(async () => (await store.locks.inspect(name)).waiters.length > before);
}

describe.concurrent('looking and mending', () => {
  test('ls shows the most contended first, and only under the prefix', async () => {
    const [quiet, wanted] = [await store.locks.acquire('ls:a', { limit: 3 }), await store.locks.acquire('ls:b')];
    await store.locks.acquire('elsewhere');
    await queueFor('ls:b', {});
    expect(rowsOf(await ask('ls', 'ls:'))).toEqual([
      ['NAME', 'HOLDER', 'MODE', 'AGE', 'LEFT', 'TOKEN', 'WAITERS'],
      ['ls:b', 'the-test', 'exclusive', DURATION, DURATION, String(wanted.token), '1'],
      ['ls:a', 'the-test', '1 of 3', DURATION, DURATION, String(quiet.token), '0'],
    ]);
    expect(JSON.parse((await ask('ls', 'ls:', '--json')).stdout).map(({ name }) => name)).toEqual(['ls:b', 'ls:a']);
  });

  test('show lists holders and then waiters', async () => {
    const { token } = await store.locks.acquire('shown', { id: 'first', meta: { job: 7 } });
    await queueFor('shown', { id: 'second', mode: 'shared' });
    expect(rowsOf(await ask('show', 'shown')).slice(1)).toEqual([
      ['holding', 'the-test', 'exclusive', DURATION, DURATION, String(token), 'first', '{"job":7}'],
      ['waiting', 'the-test', 'shared', DURATION, DURATION, '-', 'second'],
    ]);
    expect((await ask('show', 'unused')).stdout).toBe('"unused" is free\n');
  });

  test('no control character reaches the terminal, and JSON still means the same', async () => {
    const nasty = 'esc\x1b[2J\x9b\x7f\r\n\u202e';
    await using other = await connect(store.url, { owner: nasty });
    await using _ = await other.acquire(nasty, { id: nasty, meta: nasty });
    const asked = [
      ['ls', 'esc'],
      ['show', nasty],
      ['revoke', nasty, '--id', `${nasty}?`],
      ['show', nasty, '--json'],
    ];
    const answers = await Promise.all(asked.map((args) => ask(...args)));
    for (const { stdout, stderr } of answers) expect(stdout + stderr).toMatch(/^[ -~\n]*esc\\u001b[ -~\n]*$/);
    expect(JSON.parse(answers[3].stdout)).toMatchObject({ name: nasty, holders: [{ meta: nasty, owner: nasty }] });
  });

  test('a reader that goes away is no error', async () => {
    const { stderr } = await start(store.url, 'sh', ['-c', '"$0" "$1" ls | true', process.execPath, BIN]).ended;
    expect(stderr).toBe('');
  });

  test('revoke hits only the id that it is given, and hands over at once only with --force', async () => {
    const lock = await store.locks.acquire('stuck', { id: 'mine' });
    expect((await ask('revoke', 'stuck', '--id', 'other')).status).toBe(1);
    expect(lock.held).toBe(true);
    expect((await ask('revoke', 'stuck', '--id', 'mine')).status).toBe(0);
    await until(() => lock.signal.reason?.reason === 'revoked');
    expect(await store.locks.tryAcquire('stuck')).toBe(null);

    await store.redis.send('SET', 'lock:foreign', 'theirs', 'PX', 60_000);
    expect((await ask('revoke', 'foreign', '--force')).status).toBe(0);
    expect(await store.locks.tryAcquire('foreign')).not.toBe(null);
  });

  test('doctor reports on a healthy store, and gives the remedy for a refusing or an evicting one', async () => {
    const healthy = await ask('doctor');
    const topics = ['lock', 'round trip', 'version', 'topology', 'eviction policy', 'permissions'];
    expect(healthy).toMatchObject({ status: 0, stderr: '' });
    expect(rowsOf(healthy).map(([, topic]) => topic)).toEqual(expect.arrayContaining(topics));

    const refused = await lockstead(store.url.replace('//', '//nobody:hunter2@'), 'doctor').ended;
    expect(refused).toMatchObject({ status: 69, stdout: expect.stringMatching(/^PROBLEM +connection .*\n +Remedy: /) });
    expect(refused.stdout + refused.stderr).not.toContain('hunter2');

    const evicting = await startRedis({ args: ['--maxmemory', '64mb', '--maxmemory-policy', 'allkeys-lru'] });
    const { status, stdout } = await lockstead(`${evicting.url}?recoveryGraceMs=0`, 'doctor').ended;
    await evicting.stop();
    expect(status).toBe(1);
    expect(stdout).toMatch(/^PROBLEM +eviction policy .*allkeys-lru.*\n +Remedy: .*noeviction/m);
  });
});

describe.concurrent('a mistake gets one line and status 64', () => {
  test.for([
    ['ls', /redis:\/\/.*--store file:locks\.db/],
    ['--store memory: run x -- true', /memory: is not shared/],
    ['--store http://h ls', /url must start with/],
    ['run x ls -s', /-- COMMAND/],
    ['run x -c true -- true', /-- COMMAND/],
    ['run x -w soon -- true', /--wait.*duration such as/],
    ['run x --ttl 10ms -- true', /--ttl.*from 500ms to 30d/],
    ['run x -s --limit 2 -- true', /--shared.*--limit/],
    ['once x -- true', /--keep/],
    ['lss', /unknown command 'lss' \(Did you mean ls\?\)/],
    ['ls --stor=redis://:hunter2@h', /redis:\/\/\*\*\*@h/],
  ])('%s', async ([line, pattern]) => {
    const { status, stdout, stderr } = await lockstead(undefined, ...line.split(' ')).ended;
    expect([status, stdout]).toEqual([64, '']);
    expect(stderr).toMatch(/^lockstead: .*\n$/);
    expect(stderr).toMatch(pattern);
  });
});

test('--help has examples', async () => {
  expect(await ask('run', '--help')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('lockstead run deploy'),
  });
});

test('durations read as people type them', () => {
  const good = { '90s': 90_000, '1.5m': 90_000, '2h': 7_200_000, '500ms': 500, '.5': 500, 3: 3000, '1h30m': 5_400_000 };
  for (const [text, ms] of Object.entries(good)) expect(parseDuration(text), text).toBe(ms);
  for (const text of ['', 's', '-1', '1e3', '1.2.3', '1.2.3s', '5 s', '1h30', '1w']) {
    expect(parseDuration(text), text).toBe(undefined);
  }
  expect([-5, 999, 1000, 90_000, 86_400_000].map(formatDuration)).toEqual(['0ms', '999ms', '1s', '1.5m', '1d']);
});
