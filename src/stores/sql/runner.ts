import { StoreUnavailableError } from '../../errors.ts';
import type { Dialect } from './dialect.ts';

export type Runner = <T>(statement: () => Promise<T>) => Promise<T>;

const MOST_ATTEMPTS = 10;

/** Runs a statement again if the database undid it or the table had to be created, and marks errors that are final. */
export function runnerOf(dialect: Dialect): Runner {
  let creating: Promise<unknown> | undefined;

  function create(): Promise<unknown> {
    creating ??= dialect
      .create()
      .catch((error) => Promise.reject(explain(dialect, error)))
      .finally(() => {
        creating = undefined;
      });
    return creating;
  }

  return async (statement) => {
    for (let attempt = 1; ; attempt++) {
      try {
        return await statement();
      } catch (error) {
        const trouble = dialect.classify(error);
        if (trouble === 'no-table' && attempt === 1) await create();
        else if (trouble !== 'conflict' || attempt === MOST_ATTEMPTS) throw explain(dialect, error);
      }
    }
  };
}

function explain({ table, schema, classify }: Dialect, cause: unknown): unknown {
  const trouble = classify(cause);
  if (trouble !== 'denied' && trouble !== 'refused') return cause;
  const remedy = `. Lockstead needs SELECT, INSERT, UPDATE and DELETE on ${table}, which this creates:\n${schema}`;
  const message = `The database refused: ${(cause as Error).message}${trouble === 'denied' ? remedy : ''}`;
  return new StoreUnavailableError(message, { cause });
}
