import type { Guard, Job, Locker } from '../race/job.ts';
import { rowOf } from './guard-target.ts';
import { locksFor } from './lockstead-clients.ts';
import { ioredisClients } from './redis-clients.ts';
import { sqlDriver } from './sql-driver.ts';

type Change = (name: string) => Promise<unknown>;

const table = 'stock';

async function onRedis(job: Job): Promise<Change> {
  const { fence } = await import('../../dist/redis.mjs');
  const [client] = await ioredisClients({ ...job, setting: { client: 'ioredis' } });
  return (name) => fence(client as never, { name, token: 1 }, name, [['INCR', name]]);
}

async function onSql(job: Job): Promise<Record<Guard, Change>> {
  // The two modules have the same functions, each for its own driver's types.
  const guards: typeof import('../../dist/postgres.mjs') = await import(`../../dist/${job.site.kind}.mjs`);
  const { pool, run, transaction } = await sqlDriver(job.site);
  // This makes the table in which `fence` keeps its tokens.
  await locksFor(job);
  const db = pool as never;
  return {
    withRowLocks: (name) =>
      guards.withRowLocks<{ id: number; n: number }>(db, { table, where: { id: rowOf(name) } }, ([row], client) =>
        run(client, 'UPDATE stock SET n = ? WHERE id = ?', [Number(row?.n) + 1, row?.id]),
      ),
    updateVersioned: (name) =>
      guards.updateVersioned<{ n: number }>(db, { table, where: { id: rowOf(name) }, attempts: 1_000 }, ({ n }) => ({
        n: n + 1,
      })),
    addWithin: (name) => guards.addWithin(db, { table, where: { id: rowOf(name) }, column: 'n', amount: 1, max: 1e9 }),
    fence: (name) =>
      transaction(async (client) => {
        await guards.fence(client as never, { name: `stock:${rowOf(name)}`, token: 1 });
        await run(client, 'UPDATE stock SET n = n + 1 WHERE id = ?', [rowOf(name)]);
      }),
  };
}

export async function open(job: Job): Promise<Locker> {
  const change = job.site.kind === 'redis' ? await onRedis(job) : (await onSql(job))[job.workload.guard as Guard];
  return { take: (name, work) => change(name).then(work) };
}
