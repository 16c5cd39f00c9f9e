import { join } from 'node:path';
import { startCluster } from '../test/support/cluster.ts';
import { tempFolder } from '../test/support/folders.ts';
import { startMysql } from '../test/support/mysql.ts';
import { startPostgres } from '../test/support/postgres.ts';
import { type Redis, startRedis } from '../test/support/redis.ts';
import { follow } from '../test/support/replication.ts';
import { startSentinelGroup } from '../test/support/sentinel.ts';
import { startZooKeeper } from '../test/support/zookeeper.ts';
import { STOCK_ROWS } from './contenders/guard-target.ts';
import { queryOn } from './contenders/sql-clients.ts';
import type { StoreKind } from './race/job.ts';

export type StoreName = StoreKind | 'replica';

export interface Started {
  readonly url: string;
  readonly redises?: readonly Redis[];
  /** On a SQL store: runs one statement, and gives its rows. */
  readonly query?: (sql: string) => Promise<unknown>;
  readonly size?: () => Promise<number>;
  stop(): Promise<unknown>;
}

/** Sixteen processes for each contender, each with a pool. */
const CONNECTIONS = '500';

function stopping(redises: Redis[]): () => Promise<unknown> {
  return () => Promise.all(redises.map((redis) => redis.stop()));
}

/** Adds the table that @verrou/core would create, and one for the guards to change. */
async function database(url: string, stop: Started['stop']): Promise<Started> {
  const query = (await queryOn(url)) as NonNullable<Started['query']>;
  const key = url.startsWith('mysql') ? '`key`' : '"key"';
  await query(`CREATE TABLE verrou (${key} varchar(255) PRIMARY KEY, owner varchar(255) NOT NULL, expiration bigint)`);
  await query('CREATE TABLE stock (id int PRIMARY KEY, n int DEFAULT 0, version int DEFAULT 0, token int DEFAULT 0)');
  await query(`INSERT INTO stock (id) VALUES ${Array.from({ length: STOCK_ROWS }, (_, id) => `(${id})`)}`);
  const size = async () => ((await query('SELECT 1 FROM lockstead_locks')) as unknown[]).length;
  return { url, query, size, stop };
}

/** Each store as its users would run it: the settings that make the tests' servers quick and unsafe are off. */
export const STARTERS: Record<StoreName, () => Promise<Started>> = {
  memory: async () => ({ url: 'memory:', async stop() {} }),

  file: () => database(`file:${join(tempFolder(), 'locks.db')}`, async () => {}),

  async redis() {
    const redis = await startRedis();
    return { url: redis.url, redises: [redis], stop: redis.stop };
  },

  async replica() {
    const [primary, replica] = await Promise.all([startRedis(), startRedis()]);
    await follow(replica, primary);
    return { url: primary.url, redises: [primary], stop: stopping([primary, replica]) };
  },

  async sentinel() {
    const group = await startSentinelGroup();
    return { url: group.url(), redises: [group.primary as Redis], stop: group.stop };
  },

  async cluster() {
    const cluster = await startCluster();
    return { url: cluster.url(), redises: cluster.shards.map(([primary]) => primary as Redis), stop: cluster.stop };
  },

  async redlock() {
    const redises = await Promise.all([startRedis(), startRedis(), startRedis()]);
    return { url: `redlock://${redises.map(({ port }) => `127.0.0.1:${port}`)}`, redises, stop: stopping(redises) };
  },

  async postgres() {
    const { url, stop } = await startPostgres({ args: ['-N', CONNECTIONS] });
    return database(url, stop);
  },

  async mysql() {
    const { url, stop } = await startMysql({ args: [`--max-connections=${CONNECTIONS}`] });
    return database(url, stop);
  },

  async zookeeper() {
    const server = await startZooKeeper({ config: { tickTime: 2_000 }, jvm: ['-Xmx512m'] });
    return {
      url: `zookeeper://127.0.0.1:${server.port}/lockstead`,
      size: async () => Number(/Node count: (\d+)/.exec(await server.ask('srvr'))?.[1]),
      stop: () => server.kill(),
    };
  },
};
