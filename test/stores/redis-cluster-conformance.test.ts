import { describeConformance, describeScenarios } from '../suites/index.ts';
import { borrow } from '../support/redis-clients.ts';
import { cluster } from '../support/stores/cluster.ts';

describeConformance(cluster, {
  'node-redis 6': borrow('node-redis 6', { keyPrefix: 'app:' }),
  'ioredis 6': borrow('ioredis 6', { keyPrefix: 'other:' }),
});
describeScenarios(cluster, { without: ['route'] });
