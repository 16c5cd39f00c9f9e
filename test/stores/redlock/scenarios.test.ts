import { describeScenarios } from '../../suites/index.ts';
import { redlock } from '../../support/stores/redlock.ts';

describeScenarios(redlock);
