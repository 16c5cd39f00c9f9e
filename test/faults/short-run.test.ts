import { expect, test } from 'vitest';
import { redis } from '../support/stores/redis.ts';
import { allFixtures } from './fixtures.ts';
import { runFaults } from './run.ts';

const seed = process.env.SEED ?? '1';

test.for(await allFixtures())(
  'a short schedule of faults breaks no promise on $name',
  { timeout: 120_000 },
  async (fixture) => {
    const { report, history } = await runFaults(fixture, { seed, gentle: true, faults: fixture === redis ? 12 : 4 });
    expect(report).toBe('');
    const kinds = new Set(history.holds.map(({ name }) => name.replace(/:\d+$/, '')));
    expect([...kinds]).toEqual(
      expect.arrayContaining(['hot', 'long', 'shared', 'permits', 'several', 'reentrant:inner', 'once', 'leader']),
    );
  },
);

test('the plain recipe is caught with two holders when Redis restarts', { timeout: 120_000 }, async () => {
  const { report } = await runFaults(redis, { seed, gentle: true, faults: 4, only: ['restart'], recipe: true });
  expect(report).toContain(`seed ${seed}: overlap`);
  expect(report).toContain('FAULT server: restart');
});
