import { setTimeout as sleep } from 'node:timers/promises';
import { checkFunction, checkInteger, checkOptions, wrongType } from '../../check.ts';
import { checkIdentifier, checkTarget, type Fields, type Lend, type RowTarget, Statement } from './session.ts';

export interface UpdateVersionedOptions extends RowTarget {
  /** A whole-number column that every writer of the row raises. Default `version`. */
  versionColumn?: string | undefined;
  /** How many times to read, compute and write before giving up. Default 10. */
  attempts?: number | undefined;
}

/** Gives the columns to change, or undefined to leave the row alone. May run several times. */
export type Compute<Row> = (row: Row) => Partial<Row> | undefined | Promise<Partial<Row> | undefined>;

/** Others changed the row during every attempt. Nothing was written. */
export class VersionConflictError extends Error {
  override readonly name = 'VersionConflictError';
  readonly code = 'VERSION_CONFLICT';
}

const LONGEST_PAUSE_MS = 200;

export async function updateVersioned<Row>(
  lend: Lend,
  options: UpdateVersionedOptions,
  compute: Compute<Row>,
): Promise<Row | undefined> {
  checkOptions(options, ['table', 'where', 'versionColumn', 'attempts']);
  checkTarget(options, false);
  checkFunction('compute', compute);
  const versionColumn = checkIdentifier('versionColumn', options.versionColumn ?? 'version');
  const attempts = checkInteger('attempts', options.attempts ?? 10, 1, 1000);

  for (let attempt = 1; ; attempt++) {
    const row = await read(lend, options);
    if (!row) return undefined;
    const version = row[versionColumn];
    if (!/^-?\d+$/.test(String(version))) throw wrongType(`The row's ${versionColumn}`, 'a whole number', version);
    // No connection is held meanwhile, so `compute` may use the pool.
    const changes: unknown = await compute({ ...row } as Row);
    if (changes === undefined) return undefined;
    if (typeof changes !== 'object' || !changes) throw wrongType("compute's result", 'an object or undefined', changes);

    const next = typeof version === 'number' ? version + 1 : BigInt(version as string) + 1n;
    const defined = Object.entries(changes).filter(([, value]) => value !== undefined);
    const written = {
      ...Object.fromEntries(defined),
      [versionColumn]: typeof version === 'string' ? String(next) : next,
    };
    const where = { ...options.where, [versionColumn]: version as number };
    if (await write(lend, { table: options.table, where }, written)) return { ...row, ...written } as Row;
    if (attempt === attempts) {
      throw new VersionConflictError(
        `The row in ${options.table} was changed by others during all ${attempts} attempts`,
      );
    }
    await sleep(Math.random() * Math.min(2 * 2 ** attempt, LONGEST_PAUSE_MS));
  }
}

async function read(lend: Lend, { table, where }: RowTarget): Promise<Fields | undefined> {
  const rows = await lend((session) => {
    const statement = new Statement(session);
    const sql = `SELECT * FROM ${statement.table(table)} WHERE ${statement.where(where)} LIMIT 2`;
    return session.select(sql, statement.values);
  });
  if (rows.length > 1) throw new RangeError(`where must pick one row of ${table}, but matches several`);
  return rows[0];
}

function write(lend: Lend, { table, where }: RowTarget, changes: Fields): Promise<number> {
  return lend((session) => {
    const statement = new Statement(session);
    const settings = Object.entries(changes).map(([column, value]) => {
      return `${session.quote(checkIdentifier('A changed column', column))} = ${statement.value(value)}`;
    });
    const sql = `UPDATE ${statement.table(table)} SET ${settings.join(', ')} WHERE ${statement.where(where)}`;
    return session.change(sql, statement.values);
  });
}
