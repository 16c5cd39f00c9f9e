import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/index.ts';
import { ROOT } from '../package/compile.ts';
import { blocksOf } from '../package/markdown.ts';
import { startCluster } from '../support/cluster.ts';
import { startRedis } from '../support/redis.ts';
import { startSentinelGroup } from '../support/sentinel.ts';
import { startNodes } from '../support/stores/redlock.ts';
import { until } from '../support/until.ts';

const [{ code }] = blocksOf('docs/production.md', 'redis');
const [, , user, ...rules] = code.trim().split(/\s+/);
const allowed = rules.filter((rule) => rule.startsWith('+')).map((rule) => rule.slice(1));

/** The rules in a row of the table below the ACL. */
function extraFor(label: string): string[] {
  const page = readFileSync(join(ROOT, 'docs/production.md'), 'utf8');
  const [, text] = new RegExp(`^\\| ${label} \\|.*?\`(.*?)\``, 'm').exec(page);
  return text.replaceAll('\\', '').split(' ');
}

async function connectTwo(url: string, stop: () => unknown) {
  const both = [await connect(url, { reentrant: true }), await connect(url)];
  onTestFinished(() => Promise.all(both.map((locks) => locks.close({ timeoutMs: 0 }))).then(stop));
  return both;
}

async function useEveryFeature(one, two) {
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
  const writer = await one.acquire('crowd');
  const readers = Promise.all(Array.from({ length: 20 }, () => two.acquire('crowd', { mode: 'shared' })));
  await until(async () => (await one.inspect('crowd')).waiters.length === 20);
  await writer.release();
  await readers;
  expect((await one.inspect('crowd')).holders).toHaveLength(20);
  await Promise.all((await readers).map((lock) => lock.release()));

  await (await one.acquire('d', { id: 'job' })).detach();
  await (await two.resume('d', 'job')).detach();
  expect(await one.release('d', 'job')).toBe(true);
  expect([
    await one.once('e', { keepMs: 5000 }, () => 1),
    await two.once('e', { keepMs: 5000 }, () => 2),
  ]).toMatchObject([{ ran: true }, { ran: false }]);
  expect(await one.lead('f', () => 'led')).toBe('led');

  const revoked = await one.acquire('g');
  await one.acquire('h');
  const names = [];
  for await (const { name } of two.list()) names.push(name);
  expect(names.sort()).toEqual(['g', 'h']);
  expect([await two.revoke('g'), await two.revoke('h', { force: true })]).toEqual([true, true]);
  await until(() => revoked.signal.aborted);
  await revoked.release();
  expect((await one.diagnose()).filter(({ remedy }) => remedy)).toEqual([]);
}

test('every feature works under the documented ACL, a recovery included, and needs all of it', async () => {
  const redis = await startRedis({ config: `user ${user} ${rules.join(' ')}` });
  const url = `redis://${user}:PASSWORD@127.0.0.1:${redis.port}?recoveryGraceMs=3000`;
  const [one, two] = await connectTwo(url, redis.stop);
  const warnings = new Set();
  for (const locks of [one, two]) locks.on('warning', ({ code }) => warnings.add(code));

  const survivor = await one.acquire('survivor');
  expect(await redis.send('ACL', 'LOG')).toEqual([]);
  await redis.restart();
  await until(async () => (await two.inspect('survivor')).holders.length);
  await two.withLock('after the grace', () => {});
  expect(await survivor.release()).toBe(true);
  await useEveryFeature(one, two);
  await redis.send('SET', 'lock:recipe', 'id', 'PX', 30_000);
  expect(await one.revoke('recipe', { force: true })).toBe(true);
  await redis.send('SADD', 'lock:data', 'member');
  expect((await one.inspect('data')).holders[0].foreign).toContain('set');

  expect(await redis.send('ACL', 'LOG')).toEqual([]);
  expect([...warnings]).toEqual(['RECOVERY_GRACE']);
  // Before Redis 7, the statistics do not tell subcommands apart.
  const statistics = await redis.send('INFO', 'commandstats');
  expect(allowed.filter((command) => !new RegExp(`cmdstat_${command.split('|')[0]}[:|]`).test(statistics))).toEqual([]);
}, 60_000);

const LOGIN = `${user}:PASSWORD`;
const allow = (nodes, ...all) => Promise.all(nodes.map((node) => node.send('ACL', 'SETUSER', user, ...all)));

const TOPOLOGIES = {
  async Redlock() {
    const nodes = await startNodes(3);
    await allow(nodes, ...rules, ...extraFor('Redlock'));
    return { nodes, url: `redlock://${LOGIN}@${nodes.map(({ port }) => `127.0.0.1:${port}`)}?` };
  },
  async Cluster() {
    const { nodes, url } = await startCluster();
    await allow(nodes, ...rules, ...extraFor('Cluster'));
    return { nodes, url: `${url(`${LOGIN}@`)}?` };
  },
  async 'Sentinel, on database 1'() {
    const { servers, sentinels, url } = await startSentinelGroup();
    await allow(servers, ...rules, ...extraFor('a database other than 0'));
    await allow(sentinels, 'on', '>PASSWORD', '-@all', ...extraFor('Sentinel'));
    const login = `sentinelUsername=${user}&sentinelPassword=PASSWORD`;
    return { nodes: [...servers, ...sentinels], url: `${url(LOGIN)}/1?${login}&` };
  },
};

test.for(Object.keys(TOPOLOGIES))(
  'with its documented additions, so it does on %s',
  { timeout: 90_000 },
  async (name) => {
    const { nodes, url } = await TOPOLOGIES[name]();
    const stop = () => Promise.all(nodes.map((node) => node.stop()));
    await useEveryFeature(...(await connectTwo(`${url}recoveryGraceMs=1500`, stop)));
    for (const node of nodes) expect(await node.send('ACL', 'LOG')).toEqual([]);
  },
);

test('the documented ACL has every command in the scripts, those of rare paths included', () => {
  const folder = join(ROOT, 'src/stores/redis/lua');
  const lua = readdirSync(folder).map((file) => readFileSync(join(folder, file), 'utf8'));
  const called = new Set([...lua.join('').matchAll(/call\('(\w+)'/g)].map(([, command]) => command.toLowerCase()));
  expect(allowed.map((command) => command.split('|')[0])).toEqual(expect.arrayContaining([...called]));
});
