import { createLock, createRedlock, IoredisAdapter, NodeRedisAdapter, type RedisAdapter } from 'redlock-universal';
import { type Job, type Locker, TTL_MS } from '../race/job.ts';
import { jittered } from './jitter.ts';
import { ioredisClients, nodeRedisClients } from './redis-clients.ts';

export async function open(job: Job): Promise<Locker> {
  const adapters: RedisAdapter[] =
    job.setting.client === 'node-redis'
      ? (await nodeRedisClients(job.site)).map((client) => new NodeRedisAdapter(client as never))
      : (await ioredisClients(job)).map((client) => new IoredisAdapter(client));
  const adapter = adapters[0] as RedisAdapter;
  const retryAttempts = 1_000_000;
  return {
    async take(key, work) {
      const retryDelay = jittered(job);
      // The standard lock sends a PING before its first try, and the lean one does not.
      const lock =
        adapters.length > 1
          ? createRedlock({ adapters, key, ttl: TTL_MS, retryAttempts, retryDelay })
          : createLock({ adapter, key, ttl: TTL_MS, retryAttempts, retryDelay, performance: 'lean' });
      const handle = await lock.acquire();
      await work();
      await lock.release(handle);
    },
  };
}
