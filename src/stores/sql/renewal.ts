import type { Claim } from '../../store.ts';

/** An expiry has this many digits from 2001 to 2286, so a statement can write a new one over it. */
export const DIGITS = 13;

/**
 * Extends one claim in each of many rows, with no read: the statement finds the claim in the row's text. It raises the
 * version, but does not compare it, so a holder's renewal and a waiter's do not fail each other.
 */
export interface Renewal {
  readonly keys: string[];
  /** For each key, what must follow the expiry of this link's first claim in the row. All are `length` long. */
  readonly marks: string[];
  readonly length: number;
  /** How each mark of this link begins. */
  readonly own: string;
  /** The claim must expire after `now`, and no later than `until`, which is its new expiry. */
  readonly now: string;
  readonly until: string;
  /** Empty for holders. A waiter must be second in its queue, behind a claim that lasts beyond this. */
  readonly ahead: string;
  /** `now` and `until` as numbers. */
  readonly clock: number;
  readonly expiresAt: number;
}

/** Shows a claim as the core knows it, neither revoked nor detached. No `owner`, `id` or `meta` can look like this. */
export function markOf({ nonce, token }: Claim): string {
  return `,"${nonce}",${token},0,`;
}

/** The SQL that all databases share. `find` is their function for the position of a text in another. */
export function renewalParts(find: string): { at: string; mark: string; renewable: string } {
  const at = `${find}(state, :own) - ${DIGITS}`;
  const expiry = `substr(state, ${at}, ${DIGITS})`;
  return {
    at,
    mark: `substr(state, ${find}(state, :own), :length)`,
    // A waiter with more claims before it must look at them all, or one that had lapsed might never be dropped.
    renewable: `${expiry} > :now AND ${expiry} <= :until AND reserved_until <= :clock
      AND (:ahead = '' OR ${find}(state, '],[') + 3 = ${at} AND substr(state, 3, ${DIGITS}) > :ahead)`,
  };
}

/** Turns each `:field` into a `?`. `spread` gives the values that stand for a list. */
export function bind(
  text: string,
  renewal: Renewal,
  spread: (list: string[]) => string[],
): { sql: string; values: (string | number)[] } {
  const values: (string | number)[] = [];
  const sql = text.replace(/:(\w+)/g, (_, field: keyof Renewal) => {
    const value = renewal[field];
    const each = Array.isArray(value) ? spread(value) : [value];
    values.push(...each);
    return `?${', ?'.repeat(each.length - 1)}`;
  });
  return { sql, values };
}
