import { describeConformance } from '../../suites/index.ts';
import { redlock, redlock5 } from '../../support/stores/redlock.ts';
import { borrowed } from './site.ts';

describeConformance(redlock, {
  'node-redis 5 and 6': borrowed(['node-redis 6', 'node-redis 5']),
  'ioredis 5 and 6 and iovalkey, with a keyPrefix': borrowed(['ioredis 6', 'ioredis 5', 'iovalkey'], {
    keyPrefix: 'app[1]*:',
  }),
});
describeConformance(redlock5, { 'node-redis and ioredis': borrowed(['node-redis 6', 'ioredis 6']) });
