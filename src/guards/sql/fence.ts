import { checkInteger, checkText, wrongType } from '../../check.ts';
import { LockLostError, StoreUnavailableError } from '../../errors.ts';
import { FENCE, keyOf } from '../../stores/sql/format.ts';

/** A `Lock`, or just its name and token, as `lockstead run` passes them to a command. */
export interface Fenced {
  readonly name: string;
  readonly token: number;
  assertHeld?(): void;
}

/** One lock, or the handle of several names. */
export type Fenceable = Fenced | { readonly locks: readonly Fenced[] };

export const NOT_IN_TRANSACTION = 'fence must be called inside a transaction, on the connection that began it';

/**
 * `raise` lifts the fence's row to the token and gives the row's value. The row stays locked until the transaction
 * ends, so a later holder's transaction comes wholly after this one, or this one is refused.
 */
export async function fence(held: Fenceable, raise: (key: string, token: number) => Promise<number>): Promise<void> {
  if (typeof held !== 'object' || held === null) throw wrongType('lock', 'a Lock', held);
  const locks = 'locks' in held ? [...held.locks] : [held];
  for (const lock of locks) {
    checkText('lock.name', lock.name, 1, 512);
    checkInteger('lock.token', lock.token, 1, Number.MAX_SAFE_INTEGER);
    lock.assertHeld?.();
  }
  for (const { name, token } of locks.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if ((await raise(keyOf(FENCE, name), token)) > token) throw new LockLostError(name, 'superseded');
  }
}

/** Creating the table here could commit the user's transaction. */
export function missingTable(schema: string, cause: unknown): StoreUnavailableError {
  return new StoreUnavailableError(`fence keeps its tokens in the lock table. Create it with:\n${schema}`, { cause });
}
