import { describe, expect, test } from 'vitest';
import type { Store } from '../../src/store.ts';
import { type ConformanceOptions, conformance } from '../../src/testing/index.ts';
import type { Deployment, Fixture } from '../support/fixture.ts';
import { deployed } from './deployed.ts';

/** A store on a client of the user's, which all instances of the run borrow. */
export type Borrow = (deployment: Deployment) => Promise<{ store: Store; close(): unknown }>;

/** Runs all cases at once, and gives the errors of those that failed, by name. CASE picks some by a part of their name. */
export async function failures(options: ConformanceOptions): Promise<Record<string, Error>> {
  const failed = {};
  const cases = conformance(options).filter(({ name }) => name.includes(process.env.CASE ?? ''));
  expect(cases).not.toEqual([]);
  await Promise.all(cases.map(({ name, run }) => run().catch((error) => Object.assign(failed, { [name]: error }))));
  return failed;
}

async function expectConformance(options: ConformanceOptions): Promise<void> {
  const failed = Object.entries(await failures(options));
  const line = (error) => /testing\/cases\/[^)\n]*/.exec(error?.stack)?.[0] ?? '';
  const report = failed.map(
    ([name, error]) => `${name} (${line(error)})\n  ${error}${error?.cause ? `\n  ${error.cause}` : ''}`,
  );
  if (report.length > 0) expect.fail(`${report.length} cases failed:\n${report.join('\n')}`);
}

/** The conformance suite by URL, and then through each of the users' clients, all on one set of servers. */
export function describeConformance(fixture: Fixture, clients: Record<string, Borrow> = {}): void {
  describe(`${fixture.name} conforms`, { timeout: 40_000 }, () => {
    const deployment = deployed(fixture);

    test('by URL', () => expectConformance({ store: deployment().store, lacks: deployment().lacks }));

    for (const [label, borrow] of Object.entries(clients)) {
      test(`through ${label}`, async () => {
        const client = await borrow(deployment());
        try {
          await expectConformance({ store: () => client.store, lacks: deployment().lacks });
        } finally {
          await client.close();
        }
      });
    }
  });
}
