import { checkOptions, wrongType } from '../../check.ts';
import { checkIdentifier, checkTarget, type Lend, type RowTarget, Statement } from './session.ts';

/** Text is for decimals that a number cannot hold exactly. */
export type Amount = number | bigint | string;

export interface AddWithinOptions extends RowTarget {
  column: string;
  /** Negative to take away. */
  amount: Amount;
  /** The least and the most that the column may be afterwards. Give at least one. */
  min?: Amount | undefined;
  max?: Amount | undefined;
}

function checkAmount(what: string, value: unknown): string {
  const finite = typeof value === 'bigint' || (typeof value === 'number' && Number.isFinite(value));
  if (finite || (typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value))) return String(value);
  throw wrongType(what, 'a finite number, a bigint or a decimal as text', value);
}

export async function addWithin(lend: Lend, options: AddWithinOptions): Promise<boolean> {
  const { table, where, column, min, max } = checkOptions(options, [
    'table',
    'where',
    'column',
    'amount',
    'min',
    'max',
  ]);
  checkTarget(options, false);
  checkIdentifier('column', column);
  const amount = checkAmount('amount', options.amount);
  const bounds: [comparison: string, bound: string][] = [];
  if (min !== undefined) bounds.push(['>=', checkAmount('min', min)]);
  if (max !== undefined) bounds.push(['<=', checkAmount('max', max)]);
  if (bounds.length === 0) throw new TypeError('addWithin needs a min, a max or both');

  return lend(async (session) => {
    const statement = new Statement(session);
    const name = session.quote(column);
    // As decimals, so that neither rounding nor an unsigned column's range decides the comparison.
    const exact = (value: string): string => `CAST(${statement.value(value)} AS DECIMAL(65, 30))`;
    const update = `UPDATE ${statement.table(table)} SET ${name} = ${name} + ${exact(amount)}`;
    const tests = [statement.where(where)];
    for (const [comparison, bound] of bounds) tests.push(`${name} + ${exact(amount)} ${comparison} ${exact(bound)}`);
    return (await session.change(`${update} WHERE ${tests.join(' AND ')}`, statement.values)) > 0;
  });
}
