import { checkText } from '../../check.ts';

export interface TableOptions {
  /** `name` or `schema.name`, of letters, digits and underscores. Default `lockstead_locks`. */
  table?: string | undefined;
}

const TABLE_NAME = /^(?:[a-z_]\w{0,62}\.)?[a-z_]\w{0,62}$/i;

/** Checks the `table` option, and puts `quote` around each part of it. */
export function quoteTable(quote: '"' | '`', table: unknown = 'lockstead_locks'): string {
  const name = checkText('table', table, 1, 127);
  if (!TABLE_NAME.test(name)) {
    throw new TypeError('table must be name or schema.name, each a letter or _ and up to 62 more letters, digits or _');
  }
  return quote + name.replace('.', `${quote}.${quote}`) + quote;
}
