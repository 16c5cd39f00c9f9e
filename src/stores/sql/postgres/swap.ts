import { longestRival, NONE, type Row, type Swapped, type Value, type Write } from '../dialect.ts';
import type { Result } from './driver.ts';
import { payloadsOf } from './payloads.ts';
import type { statementsOf } from './statements.ts';

type Query = (sql: string, values: Value[]) => Promise<Result>;
type Statements = ReturnType<typeof statementsOf>;

/** One statement applies the writes, wakes the links that they concern, and shows the rows that were in their way. */
export async function swap(query: Query, statements: Statements, writes: Write[], own: string): Promise<Swapped> {
  if (writes.length === 1) return { written: await swapOne(query, statements, writes[0] as Write, own) };
  const sent = writes.map((write) => {
    const { key, base, floor, version, state, expiresAt } = write;
    return { key, base, floor, next: version, body: state, until: expiresAt, notify: payloadsOf(write, own, false) };
  });
  const inserts = writes.some(({ base }) => base === NONE);
  const { rows } = await query(statements.swap, [JSON.stringify(sent), String(inserts), longestRival(writes.length)]);

  const written: string[] = [];
  const rivals: Row[] = [];
  for (const { key, won, rival } of rows) {
    if (won !== null) written.push(key);
    if (rival === null) continue;
    const [version, state, expiresAt, reservedUntil] = JSON.parse(rival);
    rivals.push({ key, version, state, expiresAt, reservedUntil });
  }
  return { written, rivals };
}

async function swapOne(query: Query, statements: Statements, write: Write, own: string): Promise<number> {
  const values = [write.key, write.version, write.state, write.expiresAt, write.floor];
  if (write.base !== NONE) values.push(write.base);
  let sql = write.base === NONE ? statements.insertOne : statements.updateOne;
  const notify = payloadsOf(write, own, true);
  if (notify) sql += statements.andNotify(values.push(JSON.stringify(notify)));
  return (await query(sql, values)).rowCount ?? 0;
}
