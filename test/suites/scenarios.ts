import { describe } from 'vitest';
import type { Fixture } from '../support/fixture.ts';
import { deployed } from './deployed.ts';
import { networkScenarios } from './scenarios-network.ts';
import { outageScenarios } from './scenarios-outages.ts';
import { processScenarios } from './scenarios-processes.ts';
import { stageOn } from './stage.ts';

/**
 * What goes wrong with processes, networks and servers, on a store that several processes can reach. `without` names
 * the parts of a `Deployment` that this one does not have, and so leaves out the scenarios that need them.
 */
export function describeScenarios(fixture: Fixture, { without = [] }: { without?: ('route' | 'outages')[] } = {}) {
  describe(fixture.name, () => {
    const deployment = deployed(fixture);
    describe('processes', () => processScenarios(stageOn(deployment)));
    if (!without.includes('route')) describe('network', () => networkScenarios(stageOn(deployment)));
    if (!without.includes('outages')) describe('outages', () => outageScenarios(stageOn(deployment), deployment));
  });
}
