import { afterAll, beforeAll } from 'vitest';
import type { Deployment, Fixture } from '../support/fixture.ts';

/** Not 0, so that the default code path runs; and long enough for holders to trust a server on a loaded machine. */
export const GRACE_MS = 2_000;

/** Runs the fixture's servers for the enclosing `describe`. Returns how to reach them from inside a test. */
export function deployed(fixture: Fixture, graceMs = GRACE_MS): () => Deployment {
  let deployment: Deployment;
  beforeAll(async () => {
    deployment = await fixture.start({ graceMs });
  });
  afterAll(() => deployment?.stop());
  return () => deployment;
}
