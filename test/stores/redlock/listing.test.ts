import { expect } from 'vitest';
import { until } from '../../support/until.ts';
import { test } from './site.ts';

/** Times differ a little from node to node, and from look to look. */
const timeless = ({ name, holders, waiters }) => ({
  name,
  holders: holders.map((holder) => ({ ...holder, since: 0, expiresAt: 0 })),
  waiters: waiters.length,
});

test('list shows each name as inspect does, and no vote that only a minority has', async ({ site }) => {
  const { nodes, open } = await site();
  const [locks, other] = await Promise.all([open({ ttlMs: 60_000, owner: 'wéb/1@"2"' }), open()]);
  const kinds = [{}, {}, { mode: 'shared' }, { limit: 5, weight: 2 }, { limit: 2, weight: 2 }, { id: 'ab.1.2@c' }];
  const names = kinds.map((_, i) => `car${i}`);
  await Promise.all(kinds.map((options, i) => locks.acquire(names[i], options)));
  other.acquire('car0').catch(() => {});
  await until(async () => (await locks.inspect('car0')).waiters.length === 1);
  for (const [i, node] of nodes.entries()) await node.send('SET', `lock:stray${i}`, 'ab.1.2@c', 'PX', 60_000);

  const listed = [];
  for await (const state of locks.list()) listed.push(state);
  const inspected = await Promise.all(names.map((name) => locks.inspect(name)));
  listed.sort((a, b) => a.name.localeCompare(b.name));
  expect(listed.map(timeless)).toEqual(inspected.map(timeless));
  expect(Math.abs(listed[1].holders[0].expiresAt - inspected[1].holders[0].expiresAt)).toBeLessThan(5_000);
});
