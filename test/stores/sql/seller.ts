import { startChild } from '../../support/child.ts';

/** Runs in the child. It gives `fence` only a name and a token, so that it is the database that refuses. */
async function sell({ locks, emit }, url, { id, fenced }, freezeAt) {
  const require = process.getBuiltinModule('node:module').createRequire(`${process.cwd()}/`);
  const isPostgres = url.startsWith('postgres');
  const { fence } = require(isPostgres ? 'lockstead/postgres' : 'lockstead/mysql');
  const db = isPostgres ? new (require('pg').Client)(url) : await require('mysql2/promise').createConnection(url);
  if (isPostgres) await db.connect();
  const reach = (point) => {
    if (point !== freezeAt) return;
    emit('frozen');
    process.kill(process.pid, 'SIGSTOP');
    emit('thawed');
  };

  const { name, token } = await locks.acquire(`stock:${id}`);
  try {
    reach('fence');
    await db.query('BEGIN');
    if (fenced) await fence(db, { name, token });
    const found = await db.query(`SELECT cars FROM stock WHERE id = ${id}`);
    const [{ cars }] = found.rows ?? found[0];
    reach('write');
    await db.query(`UPDATE stock SET cars = ${cars + 1} WHERE id = ${id}`);
    await db.query('COMMIT');
    return 'sold';
  } catch (error) {
    return error.reason ?? error.message;
  } finally {
    await db.end();
  }
}

/** A process that adds one to a row under a lock, by reading it and then writing it. */
export async function startSeller(url: string, sale: { id: number; fenced: boolean }) {
  const child = await startChild(url, { ttlMs: 1000 });
  return Object.assign(child, { sell: (freezeAt?: string) => child.run(sell, url, sale, freezeAt) });
}
