import { checkText, wrongType } from '../../check.ts';
import type { Lender } from '../../stores/sql/connections.ts';

export type Fields = Record<string, unknown>;

/** One connection, as the guards need it. */
export interface Session {
  /** The driver's own quoting of an identifier. */
  quote(name: string): string;
  /** The placeholder for the nth value, counted from 1. */
  slot(position: number): string;
  select(sql: string, values: unknown[]): Promise<Fields[]>;
  change(sql: string, values: unknown[]): Promise<number>;
}

/** Lends a session for as long as `work` takes. */
export type Lend = <T>(work: (session: Session) => Promise<T>) => Promise<T>;

export function lending<C>(lender: Lender<C>, sessionOf: (connection: C) => Session): Lend {
  return async (work) => {
    const connection = await lender.take();
    try {
      const result = await work(sessionOf(connection));
      lender.giveBack(connection);
      return result;
    } catch (error) {
      if (lender.survives(error)) lender.giveBack(connection);
      else lender.discard(connection);
      throw error;
    }
  };
}

export type Scalar = string | number | bigint | boolean | Date | Uint8Array;

/** Which row: each column equals its value. Use the primary key, or another unique one. */
export interface RowTarget {
  /** `name` or `schema.name`. */
  table: string;
  where: Readonly<Record<string, Scalar>>;
}

/** Which rows: each column equals its value, or one of its list. */
export interface RowsTarget {
  table: string;
  where: Readonly<Record<string, Scalar | readonly Scalar[]>>;
}

export function checkIdentifier(what: string, value: unknown): string {
  const name = checkText(what, value, 1, 256);
  if (name.includes('\0')) throw new TypeError(`${what} must not contain a NUL character`);
  return name;
}

function isScalar(value: unknown): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  return ['string', 'bigint', 'boolean'].includes(typeof value) || value instanceof Date || value instanceof Uint8Array;
}

/** A forgotten value must never widen the condition to more rows. */
export function checkTarget({ table, where }: RowsTarget, lists: boolean): void {
  checkIdentifier('table', table);
  if (typeof where !== 'object' || where === null || Array.isArray(where)) throw wrongType('where', 'an object', where);
  if (Object.keys(where).length === 0) throw new TypeError('where must name at least one column');
  for (const [column, wanted] of Object.entries(where)) {
    checkIdentifier('A column of where', column);
    for (const value of lists && Array.isArray(wanted) ? wanted : [wanted]) {
      if (!isScalar(value)) throw wrongType(`where.${column}`, 'text, a number, a boolean, a date or bytes', value);
    }
  }
}

/** The parts of one statement. Ask for them in the order in which they stand in it. */
export class Statement {
  readonly values: unknown[] = [];
  private readonly session: Session;

  constructor(session: Session) {
    this.session = session;
  }

  value(value: unknown): string {
    return this.session.slot(this.values.push(value));
  }

  table(name: string): string {
    return name.split('.').map(this.session.quote).join('.');
  }

  where(where: RowsTarget['where']): string {
    const tests = Object.entries(where).map(([column, wanted]) => {
      const slots = (Array.isArray(wanted) ? wanted : [wanted]).map((value) => this.value(value));
      return slots.length === 0 ? 'FALSE' : `${this.session.quote(column)} IN (${slots.join(', ')})`;
    });
    return tests.join(' AND ');
  }
}
