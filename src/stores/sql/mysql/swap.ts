import type { Connections } from '../connections.ts';
import {
  type Dialect,
  type Fields,
  longestRival,
  NONE,
  type Row,
  type Swapped,
  toRow,
  type Write,
} from '../dialect.ts';
import { change, execute, type MysqlConnection, notCommitted } from './driver.ts';
import type { statementsOf } from './statements.ts';

type Statements = ReturnType<typeof statementsOf>;

/** MariaDB can return what it wrote, so one statement serves a batch. MySQL only counts, and takes up to two. */
export function swapsOn<C extends MysqlConnection>(
  connections: Connections<C>,
  statements: Statements,
): Pick<Dialect, 'swap' | 'insertsApart'> {
  let mariadb: boolean | undefined;
  return {
    insertsApart: () => !mariadb,
    swap: (writes) =>
      connections.use(async (connection) => {
        const { key, version, state, expiresAt, base, floor } = writes[0] as Write;
        if (writes.length === 1 && base !== NONE) {
          return {
            written: await change(connection, statements.updateOne, [version, state, expiresAt, key, base, floor]),
          };
        }
        mariadb ??= /MariaDB/.test(String((await execute<Fields[]>(connection, 'SELECT @@version AS v', []))[0]?.v));
        if (mariadb) return merge(connection, statements, writes);
        const sql = base === NONE ? statements.insert : statements.update;
        return { written: await change(connection, sql, [encode(writes, 0)]) };
      }),
  };
}

function encode(writes: Write[], stamp: number): string {
  return JSON.stringify(
    writes.map((row) => [row.key, row.base, row.floor, row.version, row.state, row.expiresAt, stamp]),
  );
}

async function merge(connection: MysqlConnection, statements: Statements, writes: Write[]): Promise<Swapped> {
  // Tells the rows of this statement from all others. It is stored as their reservation, long past.
  const stamp = -1 - Math.floor(Math.random() * 2 ** 52);
  const values = [encode(writes, stamp), stamp, longestRival(writes.length)];
  const written: string[] = [];
  const rivals: Row[] = [];
  for (const fields of await execute<Fields[]>(connection, statements.merge, values)) {
    if (!Number(fields.commits)) throw notCommitted();
    if (Number(fields.reserved_until) === stamp) written.push(String(fields.name));
    else if (fields.state !== null) rivals.push(toRow(fields));
  }
  return { written, rivals };
}
