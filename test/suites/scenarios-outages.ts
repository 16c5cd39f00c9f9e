import { expect, test } from 'vitest';
import type { Deployment } from '../support/fixture.ts';
import { until } from '../support/until.ts';
import { newName, type Stage } from './stage.ts';

export function outageScenarios(stage: Stage, deployment: () => Deployment): void {
  test.for(['frozen', 'stopped'])('a call ends after waitMs with the store %s, and never as "busy"', async (how) => {
    const [locks, name] = [await stage.open(), newName()];
    const before = await locks.withLock(name, ({ token }) => token);
    const mend = await deployment().outages[how](() => 0);
    try {
      const began = performance.now();
      const calls = [locks.acquire(name, { waitMs: 200 }), locks.tryAcquire(name, { waitMs: 200 })];
      for (const error of await Promise.all(calls.map((call) => call.catch((error) => error)))) {
        expect(error).toMatchObject({ code: 'STORE_UNAVAILABLE', cause: expect.anything() });
      }
      expect(performance.now() - began).toSatisfy((ms) => ms > 190 && ms < 1_500);
    } finally {
      await mend();
    }
    // The calls that gave up leave nothing that blocks, though their requests may have been delivered late.
    expect(await until(() => locks.withLock(name, { waitMs: 5_000 }, ({ token }) => token))).toBeGreaterThan(before);
  });
}
