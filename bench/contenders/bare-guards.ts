// What each guard does, in the fewest statements that a user could write for one known table.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import type { Guard, Job, Locker } from '../race/job.ts';
import { rowOf } from './guard-target.ts';
import { ioredisClients } from './redis-clients.ts';
import { sqlDriver } from './sql-driver.ts';

type Change = (name: string) => Promise<unknown>;

const FENCED_INCR = `
if tonumber(redis.call('GET', KEYS[2]) or 0) > tonumber(ARGV[1]) then return redis.error_reply('superseded') end
redis.call('SET', KEYS[2], ARGV[1])
return redis.call('INCR', KEYS[1])`;

async function onRedis(job: Job): Promise<Change> {
  const client = (await ioredisClients({ ...job, setting: { client: 'ioredis' } }))[0] as Redis;
  const sha = String(await client.script('LOAD', FENCED_INCR));
  return (name) => client.evalsha(sha, 2, name, `${name}:token`, 1);
}

async function onSql({ site }: Job): Promise<Record<Guard, Change>> {
  const { pool, run, transaction } = await sqlDriver(site);
  return {
    withRowLocks: (name) =>
      transaction(async (client) => {
        const { rows } = await run(client, 'SELECT * FROM stock WHERE id = ? FOR UPDATE', [rowOf(name)]);
        await run(client, 'UPDATE stock SET n = ? WHERE id = ?', [rows[0].n + 1, rowOf(name)]);
      }),
    async updateVersioned(name) {
      const id = rowOf(name);
      const write = 'UPDATE stock SET n = ?, version = version + 1 WHERE id = ? AND version = ?';
      for (;;) {
        const [{ n, version }] = (await run(pool, 'SELECT * FROM stock WHERE id = ?', [id])).rows;
        if ((await run(pool, write, [n + 1, id, version])).changed) return;
        await sleep(Math.random() * 10);
      }
    },
    addWithin: (name) => run(pool, 'UPDATE stock SET n = n + 1 WHERE id = ? AND n < ?', [rowOf(name), 1e9]),
    // This one needs a column for the token in the user's table, which ours does not.
    fence: (name) =>
      transaction((client) =>
        run(client, 'UPDATE stock SET n = n + 1, token = ? WHERE id = ? AND token <= ?', [1, rowOf(name), 1]),
      ),
  };
}

export async function open(job: Job): Promise<Locker> {
  const change = job.site.kind === 'redis' ? await onRedis(job) : (await onSql(job))[job.workload.guard as Guard];
  return { take: (name, work) => change(name).then(work) };
}
