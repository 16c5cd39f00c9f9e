import { MARK, vacant } from '../format.ts';
import { renewalParts } from '../renewal.ts';

/** With room on its page for the next version of every row, an update leaves the index alone. */
export function schemaOf(table: string): string {
  return `CREATE TABLE IF NOT EXISTS ${table} (
  name text COLLATE "C" PRIMARY KEY,
  version bigint NOT NULL,
  state text NOT NULL,
  expires_at bigint NOT NULL,
  reserved_until bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 40)`;
}

/**
 * Sharers of a row lock overtake a waiting update, so a stream of inserts would keep the mark from ever rising. This
 * advisory lock ("LOCKSTEA" in ASCII) queues fairly. It lasts one statement, and safety does not rest on it.
 */
const MARK_QUEUE = '5498687617288324417';

const WRITES = `json_to_recordset($1) AS c
  (key text, base bigint, floor bigint, next bigint, body text, until bigint, notify json)`;
const REPLACE = `ON CONFLICT (name) DO UPDATE
  SET version = excluded.version, state = excluded.state, expires_at = excluded.expires_at, reserved_until = 0`;
const notify = (payloads: string): string =>
  `(SELECT count(pg_notify(key, value)) FROM json_each_text(${payloads}) AS n)`;

/**
 * Rows are reached by LATERAL subqueries and ON CONFLICT, which leave the planner no choice: a join would scan the
 * table while its statistics lag, and would lock rows in no fixed order. A single name has plainer statements, since
 * planning is most of their cost.
 */
export function statementsOf(table: string) {
  // FOR SHARE reads the newest mark, not the snapshot's, and keeps it so until the commit.
  const mark = (needed: string) => `SELECT version FROM ${table} AS mark, pg_advisory_xact_lock_shared(${MARK_QUEUE})
    WHERE ${needed} AND name = '${MARK}' FOR SHARE OF mark`;
  const { at, mark: claim, renewable } = renewalParts('strpos');
  return {
    read: (columns: string) => `SELECT ${columns} FROM json_array_elements_text($1) AS c (key),
      LATERAL (SELECT * FROM ${table} WHERE name = c.key LIMIT 1) AS found`,

    readTwo: (columns: string) => `SELECT ${columns} FROM ${table} WHERE name IN ($1, $2)`,

    // The mark is locked before any row. A row that was not found, and so not locked, must not be replaced if it has
    // come meanwhile: `reserved_until` carries that fact to the conflict clause, and is 0 in whatever is stored.
    swap: `WITH mark AS (${mark('$2')}), seen AS (
        SELECT * FROM ${WRITES} LEFT JOIN LATERAL (SELECT * FROM ${table} WHERE name = c.key FOR UPDATE) AS found ON true
        WHERE (SELECT count(*) FROM mark) >= 0
      ), won AS (
        INSERT INTO ${table} (name, version, state, expires_at, reserved_until)
        SELECT key, next, body, until, (name IS NOT NULL)::int FROM seen
        WHERE CASE WHEN name IS NULL THEN floor >= (SELECT version FROM mark)
          ELSE version = base OR ${vacant('seen')} AND version <= floor END
        ${REPLACE} WHERE excluded.reserved_until = 1 RETURNING name
      ) SELECT key, CASE WHEN written THEN ${notify('notify')} END AS won, CASE WHEN NOT written AND length(state) <= $3
        THEN json_build_array(version, state, expires_at, reserved_until)::text END AS rival
      FROM (SELECT *, key IN (SELECT name FROM won) AS written FROM seen OFFSET 0) AS outcome`,

    insertOne: `INSERT INTO ${table} AS t (name, version, state, expires_at) SELECT $1, $2, $3, $4
      WHERE $5 >= (${mark('true')}) ${REPLACE} WHERE ${vacant('t')} AND t.version <= $5`,

    updateOne: `UPDATE ${table} AS t SET version = $2, state = $3, expires_at = $4, reserved_until = 0
      WHERE name = $1 AND (version = $6 OR ${vacant('t')} AND version <= $5)`,

    andNotify: (slot: number) => ` RETURNING ${notify(`$${slot}`)}`,

    renew: `UPDATE ${table} SET version = version + 1, expires_at = greatest(expires_at, :expiresAt),
        state = overlay(state PLACING :until FROM ${at})
      WHERE name = ANY (ARRAY(SELECT c.key 
        FROM ROWS FROM (json_array_elements_text(:keys), json_array_elements_text(:marks)) AS c (key, mark), LATERAL
        (SELECT FROM ${table} WHERE name = c.key AND ${claim} = c.mark AND ${renewable} FOR UPDATE) AS locked))`,

    raise: `UPDATE ${table} SET version = $1 FROM pg_advisory_xact_lock(${MARK_QUEUE})
      WHERE name = '${MARK}' AND version < $1`,

    remove: `DELETE FROM ${table} WHERE name = ANY (ARRAY(
      SELECT c.key FROM json_to_recordset($1) AS c (key text, version bigint),
      LATERAL (SELECT FROM ${table} WHERE name = c.key AND version = c.version FOR UPDATE SKIP LOCKED) AS locked))`,
  };
}
