export { describeConformance } from './conformance.ts';
export { describeRule } from './rule.ts';
export { describeScenarios } from './scenarios.ts';
