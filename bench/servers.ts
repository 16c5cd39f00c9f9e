import { setTimeout as sleep } from 'node:timers/promises';
import { type Redis, startRedis } from '../test/support/redis.ts';
import type { Options } from './options.ts';
import { sum } from './race/figures.ts';
import type { Site, StoreKind } from './race/job.ts';

/** The running servers of one store. */
export interface Servers {
  readonly name: string;
  readonly site: Site;
  /** Has the data of the work. On one Redis server, it is the server that has the locks. */
  readonly data: Redis;
  /** Resolves once a young Redis grants locks. */
  readonly pastGrace: Promise<void>;
  /** The CPU time that its Redis processes have used. */
  cpuMs(): Promise<number>;
  stop(): Promise<void>;
}

export async function startServers(name: string, { quick }: Options): Promise<Servers> {
  const data = await startRedis();
  const kind: StoreKind = 'redis';
  const graceMs = quick ? 1_000 : 10_000;
  return {
    name,
    data,
    site: { kind, url: data.url, options: quick ? { recoveryGraceMs: graceMs } : {}, workPort: data.port },
    pastGrace: sleep(graceMs + 1_100),
    async cpuMs() {
      const info = await data.info();
      return 1000 * sum([Number(info.used_cpu_sys), Number(info.used_cpu_user)]);
    },
    stop: () => data.stop(),
  };
}
