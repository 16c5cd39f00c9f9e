import { LONGEST_KEY, MARK } from '../format.ts';

export function schemaOf(table: string): string {
  return `CREATE TABLE IF NOT EXISTS ${table} (
  name VARBINARY(${LONGEST_KEY}) PRIMARY KEY,
  version BIGINT NOT NULL,
  state LONGBLOB NOT NULL,
  expires_at BIGINT NOT NULL,
  reserved_until BIGINT NOT NULL DEFAULT 0
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC`;
}

const rowsOf = (columns: string): string => `JSON_TABLE(CONVERT(? USING utf8mb4), '$[*]' COLUMNS (${columns})) AS c`;
const KEY = `k VARBINARY(${LONGEST_KEY}) PATH`;
const WRITES = rowsOf(`${KEY} '$[0]', base BIGINT PATH '$[1]', v BIGINT PATH '$[2]',
  s LONGTEXT CHARACTER SET ascii PATH '$[3]', e BIGINT PATH '$[4]'`);

/** Each batch is one JSON parameter. The joins are forced, as a scan would lock every row that it passed. */
export function statementsOf(table: string) {
  const byKey = `STRAIGHT_JOIN ${table} AS t FORCE INDEX (PRIMARY) ON t.name = c.k`;
  return {
    read: (columns: string) => `SELECT ${columns} FROM ${rowsOf(`${KEY} '$'`)} ${byKey}`,

    // The locking read sees the newest mark and keeps it so until the commit. IGNORE could cut a value short, but
    // every value fits; an upsert would count a row that it left alone as written.
    insert: `INSERT IGNORE INTO ${table} (name, version, state, expires_at) SELECT c.k, c.v, c.s, c.e
      FROM (SELECT version FROM ${table} WHERE name = '${MARK}' LIMIT 1 LOCK IN SHARE MODE) AS mark
      STRAIGHT_JOIN ${WRITES} WHERE mark.version <= c.base`,

    update: `UPDATE ${WRITES} ${byKey} SET t.version = c.v, t.state = c.s, t.expires_at = c.e, t.reserved_until = 0
      WHERE t.version = c.base`,

    updateOne: `UPDATE ${table} SET version = ?, state = ?, expires_at = ?, reserved_until = 0
      WHERE name = ? AND version = ?`,

    remove: `DELETE t FROM ${rowsOf(`${KEY} '$[0]', v BIGINT PATH '$[1]'`)} ${byKey} WHERE t.version = c.v`,
  };
}
