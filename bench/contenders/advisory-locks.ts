import type { Job, Locker } from '../race/job.ts';
import { postgresPool } from './sql-clients.ts';

const LOCK = { name: 'lock', text: 'SELECT pg_advisory_lock(hashtextextended(name, 0)) FROM unnest($1::text[]) name' };
const LOCK_ONE = { name: 'lock one', text: 'SELECT pg_advisory_lock(hashtextextended($1, 0))' };
const UNLOCK = { name: 'unlock', text: 'SELECT pg_advisory_unlock_all()' };

export async function open({ site, setting }: Job): Promise<Locker> {
  const pool = await postgresPool(site.url, 'advisory', setting.connections);
  async function hold(lock: typeof LOCK, names: string | string[], work: () => unknown): Promise<void> {
    const client = await pool.connect();
    await client.query({ ...lock, values: [names] });
    await work();
    await client.query({ ...UNLOCK });
    client.release();
  }
  return { take: (name, work) => hold(LOCK_ONE, name, work), takeAll: (names, work) => hold(LOCK, names.sort(), work) };
}
