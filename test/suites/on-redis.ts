import { afterAll, beforeAll } from 'vitest';
import { routeTo } from '../support/fixture.ts';
import { type Redis, type RedisOptions, startRedis } from '../support/redis.ts';
import { stageOn } from './stage.ts';

/** A stage on one Redis server, with no recovery grace, for the enclosing `describe`. */
export function stageOnRedis(options: object = {}, serverOptions?: RedisOptions) {
  let server: Redis;
  beforeAll(async () => {
    server = await startRedis(serverOptions);
  });
  // Hooks end in reverse order, so the instances are closed first.
  afterAll(() => server?.stop());
  const stage = stageOn(() => ({
    url: server.url,
    options: { recoveryGraceMs: 0, ...options },
    route: () => routeTo([server.port], ([port]) => `redis://127.0.0.1:${port}`),
  }));
  return { ...stage, server: () => server, send: (...command) => server.send(...command) };
}
