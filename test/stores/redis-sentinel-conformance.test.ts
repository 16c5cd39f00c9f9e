import { describeConformance, describeScenarios } from '../suites/index.ts';
import { borrow } from '../support/redis-clients.ts';
import { sentinel } from '../support/stores/sentinel.ts';

describeConformance(sentinel, {
  'node-redis 6': borrow('node-redis 6', { keyPrefix: 'app:' }),
  'ioredis 6': borrow('ioredis 6', { keyPrefix: 'other:' }),
});
describeScenarios(sentinel, { without: ['route'] });
