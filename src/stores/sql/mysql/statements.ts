import { LONGEST_KEY, MARK, vacant } from '../format.ts';
import { renewalParts } from '../renewal.ts';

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
const WRITES = rowsOf(`${KEY} '$[0]', base BIGINT PATH '$[1]', floor BIGINT PATH '$[2]', v BIGINT PATH '$[3]',
  s LONGTEXT CHARACTER SET ascii PATH '$[4]', e BIGINT PATH '$[5]', stamp BIGINT PATH '$[6]'`);

/** Each batch is one JSON parameter. The joins are forced, as a scan would lock every row that it passed. */
export function statementsOf(table: string) {
  const byKey = `STRAIGHT_JOIN ${table} AS t FORCE INDEX (PRIMARY) ON t.name = c.k`;
  // The locking read sees the newest mark and keeps it so until the commit.
  const withMark = `(SELECT version AS mark FROM ${table} WHERE name = '${MARK}' LIMIT 1 LOCK IN SHARE MODE) AS m
    STRAIGHT_JOIN ${WRITES}`;
  // An assignment sees those before it, unless the mode is SIMULTANEOUS_ASSIGNMENT. Either way this holds for all or none.
  const matches = `reserved_until = c.stamp OR version = c.base OR ${vacant(table)} AND version <= c.floor`;
  const assign = (column: string, value: string) => `${column} = IF(${matches}, ${value}, ${column})`;
  const { at, mark, renewable } = renewalParts('INSTR');
  return {
    read: (columns: string) => `SELECT ${columns} FROM ${rowsOf(`${KEY} '$'`)} ${byKey}`,

    // MariaDB only. A write that may not be inserted adds a vacant row above the mark, which is as good as none.
    merge: `INSERT INTO ${table} (name, version, state, expires_at, reserved_until)
      SELECT c.k, IF(mark <= c.floor, c.v, GREATEST(mark, c.v) + 1), IF(mark <= c.floor, c.s, ''),
        IF(mark <= c.floor, c.e, 0), IF(mark <= c.floor, c.stamp, 0)
      FROM ${withMark} WHERE TRUE
      ON DUPLICATE KEY UPDATE ${assign('reserved_until', 'c.stamp')}, ${assign('version', 'c.v')},
        ${assign('state', 'c.s')}, ${assign('expires_at', 'c.e')}
      RETURNING name, version, IF(reserved_until <> ? AND LENGTH(state) <= ?, state, NULL) AS state, expires_at,
        reserved_until, @@autocommit AND NOT @@in_transaction AS commits`,

    // IGNORE could cut a value short, but every value fits; an upsert would count a row that it left alone as written.
    insert: `INSERT IGNORE INTO ${table} (name, version, state, expires_at) SELECT c.k, c.v, c.s, c.e
      FROM ${withMark} WHERE mark <= c.floor`,

    update: `UPDATE ${WRITES} ${byKey} SET t.version = c.v, t.state = c.s, t.expires_at = c.e, t.reserved_until = 0
      WHERE t.version = c.base OR ${vacant('t')} AND t.version <= c.floor`,

    updateOne: `UPDATE ${table} AS t SET version = ?, state = ?, expires_at = ?, reserved_until = 0
      WHERE name = ? AND (version = ? OR ${vacant('t')} AND version <= ?)`,

    // Not a join, for which MariaDB would make a temporary table on disk.
    renew: `UPDATE ${table} FORCE INDEX (PRIMARY) SET version = version + 1, expires_at = GREATEST(expires_at, :expiresAt),
        state = INSERT(state, ${at}, LENGTH(:until), :until)
      WHERE name IN (:keys) AND ${mark} IN (:marks) AND ${renewable}`,

    remove: `DELETE t FROM ${rowsOf(`${KEY} '$[0]', v BIGINT PATH '$[1]'`)} ${byKey} WHERE t.version = c.v`,
  };
}
