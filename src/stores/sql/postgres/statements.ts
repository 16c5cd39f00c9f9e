import { MARK } from '../format.ts';

export function schemaOf(table: string): string {
  return `CREATE TABLE IF NOT EXISTS ${table} (
  name text COLLATE "C" PRIMARY KEY,
  version bigint NOT NULL,
  state text NOT NULL,
  expires_at bigint NOT NULL,
  reserved_until bigint NOT NULL DEFAULT 0
)`;
}

/**
 * Sharers of a row lock overtake a waiting update, so a stream of inserts would keep the mark from ever rising. This
 * advisory lock ("LOCKSTEA" in ASCII) queues fairly. It lasts one statement, and safety does not rest on it.
 */
const MARK_QUEUE = '5498687617288324417';

const ROWS =
  'json_to_recordset($1) AS c (key text, base bigint, version bigint, state text, until bigint, notify json)';
const COLUMNS = '(name, version, state, expires_at)';
const notify = (payloads: string): string =>
  `(SELECT count(pg_notify(key, value)) FROM json_each_text(${payloads}) AS n)`;

/**
 * Rows are reached by LATERAL subqueries and ON CONFLICT, which leave the planner no choice: a join would scan the
 * table while its statistics lag, and would lock rows in no fixed order. A single name has plainer statements, since
 * planning is most of their cost.
 */
export function statementsOf(table: string) {
  // FOR SHARE reads the newest mark, not the snapshot's, and keeps it so until the commit.
  const ifAboveMark = `WHERE $2 >= (SELECT version FROM ${table} AS mark, pg_advisory_xact_lock_shared(${MARK_QUEUE})
    WHERE name = '${MARK}' FOR SHARE OF mark) ON CONFLICT DO NOTHING`;
  return {
    read: (columns: string) => `SELECT ${columns} FROM json_array_elements_text($1) AS c (key),
      LATERAL (SELECT * FROM ${table} WHERE name = c.key LIMIT 1) AS found`,

    readTwo: (columns: string) => `SELECT ${columns} FROM ${table} WHERE name IN ($1, $2)`,

    insert: `INSERT INTO ${table} ${COLUMNS} SELECT key, version, state, until FROM ${ROWS} ${ifAboveMark} RETURNING name`,
    insertOne: `INSERT INTO ${table} ${COLUMNS} SELECT $1, $3, $4, $5 ${ifAboveMark}`,

    update: `WITH won AS (
        SELECT c.* FROM ${ROWS}, LATERAL (SELECT FROM ${table} WHERE name = c.key AND version = c.base FOR UPDATE) AS locked
      ), written AS (
        INSERT INTO ${table} ${COLUMNS} SELECT key, version, state, until FROM won ON CONFLICT (name) DO UPDATE
        SET version = excluded.version, state = excluded.state, expires_at = excluded.expires_at, reserved_until = 0
      ) SELECT key AS name, ${notify('won.notify')} FROM won`,

    updateOne: `UPDATE ${table} SET version = $3, state = $4, expires_at = $5, reserved_until = 0
      WHERE name = $1 AND version = $2`,
    andNotify: ` RETURNING ${notify('$6')}`,

    raise: `UPDATE ${table} SET version = $1 FROM pg_advisory_xact_lock(${MARK_QUEUE})
      WHERE name = '${MARK}' AND version < $1`,

    remove: `DELETE FROM ${table} WHERE name = ANY (ARRAY(SELECT c.key FROM ${ROWS},
      LATERAL (SELECT FROM ${table} WHERE name = c.key AND version = c.version FOR UPDATE SKIP LOCKED) AS locked))`,
  };
}
