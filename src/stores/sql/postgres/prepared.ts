import type { Value } from '../dialect.ts';
import { isDirect, type PostgresQueryable, type Result } from './driver.ts';

/** A connection that is used only a few times, as by the command, would lose by being set up. */
const UNPREPARED_USES = 3;

/** A plan that is made while the table is small would scan it, and would be kept while the table grew. */
const SETTINGS = 'SET enable_seqscan = off; SET jit = off';

/** Runs statements by name, since planning is most of their cost. Behind a pooler it runs them as they are. */
export function preparing(): (client: PostgresQueryable, text: string, values: Value[]) => Promise<Result> {
  const names = new Map<string, string>();
  /** How often each connection has been used, and then whether it is direct. */
  const states = new WeakMap<PostgresQueryable, number | boolean>();

  return async (client, text, values) => {
    let state = states.get(client) ?? 0;
    if (typeof state === 'number') {
      state = state < UNPREPARED_USES ? state + 1 : await isDirect(client);
      if (state === true) await client.query(SETTINGS);
      states.set(client, state);
    }
    if (state !== true) return client.query(text, values);
    if (!names.has(text)) names.set(text, `lockstead_${names.size}`);
    return client.query({ name: names.get(text), text } as unknown as string, values);
  };
}
