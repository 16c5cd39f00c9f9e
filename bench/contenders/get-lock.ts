import { hash } from 'node:crypto';
import type { Job, Locker } from '../race/job.ts';
import { mysqlPool } from './sql-clients.ts';

/** MySQL takes names of up to 64 characters. */
function shortened(name: string): string {
  return name.length > 64 ? hash('sha1', name) : name;
}

export async function open({ site, setting }: Job): Promise<Locker> {
  const pool = await mysqlPool(site.url, 'GET_LOCK', setting.connections);
  async function takeAll(names: string[], work: () => unknown): Promise<void> {
    const connection = await pool.getConnection();
    await connection.execute(`DO ${names.map(() => 'GET_LOCK(?, 60)').join()}`, names.map(shortened).sort());
    await work();
    await connection.execute('DO RELEASE_ALL_LOCKS()');
    connection.release();
  }
  return { takeAll, take: (name, work) => takeAll([name], work) };
}
