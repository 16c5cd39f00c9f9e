import { describe, expect, test } from 'vitest';
import { failures } from '../../suites/conformance.ts';
import { deployed } from '../../suites/deployed.ts';
import { describeRule, describeScenarios } from '../../suites/index.ts';
import { zookeeper } from '../../support/stores/zookeeper.ts';

describe('zookeeper conforms', () => {
  const deployment = deployed(zookeeper);

  // A call with a short ttl must open a session within that ttl, while all other cases keep a new JVM busy.
  test('by URL', { timeout: 60_000 }, async () => {
    expect(await failures({ store: deployment().store, lacks: deployment().lacks, ttlMs: 2_500 })).toEqual({});
  });
});

describeRule(zookeeper);
describeScenarios(zookeeper);
