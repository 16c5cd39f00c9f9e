import { describeConformance, describeRule, describeScenarios } from '../../suites/index.ts';
import { zookeeper } from '../../support/stores/zookeeper.ts';

describeConformance(zookeeper);
describeRule(zookeeper);
describeScenarios(zookeeper);
