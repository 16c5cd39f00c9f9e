import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/index.ts';
import { ROOT } from '../package/compile.ts';
import { blocksOf } from '../package/markdown.ts';
import { startRedis } from '../support/redis.ts';
import { until } from '../support/until.ts';

const [{ code }] = blocksOf('docs/production.md', 'redis');
const [, , user, ...rules] = code.trim().split(/\s+/);
const allowed = rules.filter((rule) => rule.startsWith('+')).map((rule) => rule.slice(1));

async function useEveryFeature(one, two, redis) {
  const queued = (name) => until(async () => (await one.inspect(name)).waiters.length);

  const first = await one.acquire('a', { meta: { job: 1 } });
  const second = two.withLock('a', (lock) => lock.extend(5000));
  await queued('a');
  await expect(two.acquire('a', { id: 'late', waitMs: 50 })).rejects.toMatchObject({ code: 'LOCK_TIMEOUT' });
  await first.release();
  await second;

  await one.withLock(['a', 'b'], () => one.withLock('a', () => {}));
  for (const options of [{ mode: 'shared' }, { limit: 3, weight: 1 }]) {
    await one.withLock('c', options, () => two.withLock('c', options, () => two.inspect('c')));
  }
  await (await one.acquire('d', { id: 'job' })).detach();
  await (await two.resume('d', 'job')).detach();
  expect(await one.release('d', 'job')).toBe(true);
  expect([
    await one.once('e', { keepMs: 5000 }, () => 1),
    await two.once('e', { keepMs: 5000 }, () => 2),
  ]).toMatchObject([{ ran: true }, { ran: false }]);
  expect(await one.lead('f', () => 'led')).toBe('led');

  const revoked = await one.acquire('g');
  await redis.send('SET', 'lock:h', 'recipe', 'PX', 30_000);
  const names = [];
  for await (const { name } of two.list()) names.push(name);
  expect(names.sort()).toEqual(['g', 'h']);
  expect([await two.revoke('g'), await two.revoke('h', { force: true })]).toEqual([true, true]);
  await until(() => revoked.signal.aborted);
  await revoked.release();
  await redis.send('SADD', 'lock:i', 'data');
  expect((await one.inspect('i')).holders[0].foreign).toContain('set');
  expect((await one.diagnose()).filter(({ remedy }) => remedy)).toEqual([]);
}

test('every feature works under the documented ACL, a recovery included, and needs all of it', async () => {
  const redis = await startRedis({ config: `user ${user} ${rules.join(' ')}` });
  const url = `redis://${user}:PASSWORD@127.0.0.1:${redis.port}?recoveryGraceMs=3000`;
  const [one, two] = [await connect(url, { reentrant: true }), await connect(url)];
  onTestFinished(() => Promise.all([one.close({ timeoutMs: 0 }), two.close({ timeoutMs: 0 })]).then(redis.stop));
  const warnings = new Set();
  for (const locks of [one, two]) locks.on('warning', ({ code }) => warnings.add(code));

  const survivor = await one.acquire('survivor');
  expect(await redis.send('ACL', 'LOG')).toEqual([]);
  await redis.restart();
  await until(async () => (await two.inspect('survivor')).holders.length);
  await two.withLock('after the grace', () => {});
  expect(await survivor.release()).toBe(true);
  await useEveryFeature(one, two, redis);

  expect(await redis.send('ACL', 'LOG')).toEqual([]);
  expect([...warnings]).toEqual(['RECOVERY_GRACE']);
  // Before Redis 7, the statistics do not tell subcommands apart.
  const statistics = await redis.send('INFO', 'commandstats');
  expect(allowed.filter((command) => !new RegExp(`cmdstat_${command.split('|')[0]}[:|]`).test(statistics))).toEqual([]);
}, 60_000);

test('the documented ACL has every command in the scripts, those of rare paths included', () => {
  const folder = join(ROOT, 'src/stores/redis/lua');
  const lua = readdirSync(folder).map((file) => readFileSync(join(folder, file), 'utf8'));
  const called = new Set([...lua.join('').matchAll(/call\('(\w+)'/g)].map(([, command]) => command.toLowerCase()));
  expect(allowed.map((command) => command.split('|')[0])).toEqual(expect.arrayContaining([...called]));
});
