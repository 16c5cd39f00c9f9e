export { type FencedCommand, fence, type RedisFenceOptions } from '../../guards/redis-fence.ts';
export { redlockStore } from '../redlock/redlock-store.ts';
export type { RedisClient } from './connections/from-client.ts';
export { redisStore } from './redis-store.ts';
export type { RedisStoreOptions } from './settings.ts';
