import { expect, test } from 'vitest';
import { pass, scripted, sleep, track, useFakeClock } from './scripted-store.ts';

useFakeClock();

test('after a wait, the names that are left take one more round trip, not one each', async () => {
  const { locks, rival, script } = scripted();
  const first = await rival.acquire('a');
  script.acquire = (perform) => sleep(10).then(perform);
  const all = track(locks.acquire(['a', 'b', 'c', 'd']));
  await pass(100);
  await first.release();
  await pass(25);
  expect(all.value.held).toBe(true);
});

test('while it waits for a name, a call holds none that sorts after it', async () => {
  const { locks, rival } = scripted();
  const [first] = [await rival.acquire('a'), await rival.acquire('c')];
  track(locks.acquire(['d', 'c', 'b', 'a']));
  await pass(10);
  await first.release();
  await pass(10);
  const holderOf = async (name) => (await rival.inspect(name)).holders[0]?.owner;
  expect(await Promise.all([...'abcd'].map(holderOf))).toEqual([locks.owner, locks.owner, 'rival', undefined]);
});

test('the tries for many busy names grow with their number, not with its square', async () => {
  const { locks, rival, claims } = scripted();
  const names = Array.from({ length: 200 }, (_, i) => `n${1000 + i}`);
  const held = await Promise.all(names.map((name) => rival.acquire(name)));
  const all = track(locks.acquire(names));
  for (const lock of held) {
    await pass(1);
    await lock.release();
  }
  await pass(1);
  expect(all.value.held).toBe(true);
  expect(claims('acquire').length).toBeLessThan(5 * names.length);
});

test('a name that was lost before the signal is read has aborted it', async () => {
  const { locks, rival } = scripted();
  const all = await locks.acquire(['a', 'b']);
  await rival.revoke('b');
  expect(all.signal.reason).toMatchObject({ lockName: 'b', reason: 'revoked' });
});
