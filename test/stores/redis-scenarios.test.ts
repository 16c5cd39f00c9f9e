import { describeScenarios } from '../suites/index.ts';
import { redis } from '../support/stores/redis.ts';

describeScenarios(redis);
