import { setTimeout as sleep } from 'node:timers/promises';
import { routeTo } from '../test/support/fixture.ts';
import type { TcpProxy } from '../test/support/proxy.ts';
import { type Redis, startRedis } from '../test/support/redis.ts';
import { sum } from './race/figures.ts';
import type { Site } from './race/job.ts';
import { STARTERS, type Started, type StoreName } from './starters.ts';

/** The running servers of one store. */
export interface Servers extends Pick<Started, 'query' | 'stop'> {
  readonly name: StoreName;
  readonly site: Site;
  /** The Redis primaries that keep the locks, if any do. */
  readonly redises: readonly Redis[];
  /** Has the data of the work. Where one Redis server keeps the locks, it is that server. */
  readonly data: Redis;
  /** Resolves once a young Redis grants locks. */
  readonly pastGrace: Promise<unknown>;
  /** The CPU time that `redises` have used. */
  cpuMs(): Promise<number>;
  /** How many keys, rows or nodes the store has. */
  size(): Promise<number>;
}

const GRACE_MS = 10_000;
const QUICK_GRACE_MS = 1_000;

export async function startServers(name: StoreName, shortGrace: boolean): Promise<Servers> {
  const started: Started = await STARTERS[name]();
  const { url, redises = [] } = started;
  const kind = name === 'replica' ? 'redis' : name;
  const data = kind === 'redis' ? (redises[0] as Redis) : await startRedis();
  const onRedis = redises.length > 0;
  const total = async (of: (redis: Redis) => Promise<number>) => sum(await Promise.all(redises.map(of)));
  return {
    ...started,
    name,
    redises,
    data,
    site: { kind, url, options: shortGrace && onRedis ? { recoveryGraceMs: QUICK_GRACE_MS } : {}, workPort: data.port },
    // Redis gives its uptime in whole seconds.
    pastGrace: sleep(onRedis ? (shortGrace ? QUICK_GRACE_MS : GRACE_MS) + 1_100 : 0),
    cpuMs: () =>
      total(async (redis) => {
        const info = await redis.info();
        return 1000 * (Number(info.used_cpu_sys) + Number(info.used_cpu_user));
      }),
    size: started.size ?? (() => total(async (redis) => Number(await redis.send('DBSIZE')))),
    stop: () => Promise.all([started.stop(), data.stop()]),
  };
}

/** The same servers, reached through a proxy for each address in their URL. */
export async function proxied(servers: Servers): Promise<Servers & { proxies: readonly TcpProxy[] }> {
  const port = /(?<=127\.0\.0\.1:)\d+/g;
  const direct = servers.site.url;
  const { url, proxies } = await routeTo((direct.match(port) ?? []).map(Number), (ports) => {
    const rest = [...ports];
    return direct.replace(port, () => String(rest.shift()));
  });
  return { ...servers, site: { ...servers.site, url }, proxies };
}
