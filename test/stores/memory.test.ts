import { describeConformance, describeRule } from '../suites/index.ts';
import { memory } from '../support/stores/memory.ts';

describeConformance(memory);
describeRule(memory, 2_000);
