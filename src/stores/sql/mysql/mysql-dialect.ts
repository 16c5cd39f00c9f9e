import type { Finding, StoreContext } from '../../../store.ts';
import { Connections } from '../connections.ts';
import type { Dialect, Fields, Trouble, Value } from '../dialect.ts';
import { bind } from '../renewal.ts';
import { isBadCertificate } from '../server-settings.ts';
import { change, errnoOf, execute, lenderOf, type MysqlPromisePool } from './driver.ts';
import { schemaOf, statementsOf } from './statements.ts';
import { swapsOn } from './swap.ts';

const TROUBLES: Record<number, Trouble> = {
  1146: 'no-table',
  1213: 'conflict', // a deadlock
  1020: 'conflict', // MariaDB's snapshot isolation
  1142: 'denied',
  1143: 'denied',
  1054: 'denied', // a table of this name with other columns
  1044: 'refused', // no right to the database
  1045: 'refused', // a wrong password
  1046: 'refused', // no database chosen
  1049: 'refused', // no such database
  1064: 'refused', // a server too old for JSON_TABLE
  1130: 'refused', // a host that may not connect
  1698: 'refused', // an account with no password login
  3159: 'refused', // TLS is required
};
const DRIVER_REFUSALS = ['HANDSHAKE_NO_SSL_SUPPORT', 'PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED', 'AUTH_SWITCH_PLUGIN_ERROR'];

function classify(error: unknown): Trouble | undefined {
  const refused = isBadCertificate(error) || DRIVER_REFUSALS.includes((error as { code: string }).code);
  return refused ? 'refused' : TROUBLES[errnoOf(error)];
}

export function mysqlDialect(
  pool: MysqlPromisePool,
  table: string,
  context: StoreContext,
  onClose?: () => void,
): Dialect {
  const connections = new Connections(lenderOf(pool), context.ttlMs);
  const schema = schemaOf(table);
  const statements = statementsOf(table);

  const select = (sql: string, values: Value[]): Promise<Fields[]> =>
    connections.use((connection) => execute<Fields[]>(connection, sql, values));
  const run = (sql: string, values: Value[]) => connections.use((connection) => change(connection, sql, values));

  return {
    table,
    schema,
    // UNIX_TIMESTAMP(NOW()) is an hour out when local time repeats in autumn.
    now: "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)",
    select,
    change: run,
    read: (columns, keys) => select(statements.read(columns), [JSON.stringify(keys)]),
    ...swapsOn(connections, statements),
    renew(renewal) {
      const { sql, values } = bind(statements.renew, renewal, padded);
      return run(sql, values);
    },
    remove: (rows) => run(statements.remove, [JSON.stringify(rows.map(({ key, version }) => [key, version]))]),
    create: () => connections.use((connection) => connection.query(schema)),
    classify,
    diagnose: async () => findingsOf((await select(FACTS, []))[0] as Fields),
    close() {
      connections.close();
      onClose?.();
    },
  };
}

/** Repeats the last item up to a power of two: each length of a list is a statement for the server to keep. */
function padded(list: string[]): string[] {
  const all = list.slice();
  while (all.length & (all.length - 1)) all.push(list.at(-1) as string);
  return all;
}

const FACTS = 'SELECT @@version AS version, @@read_only AS replica, @@innodb_flush_log_at_trx_commit AS flush';

function findingsOf({ version, replica, flush }: Fields): Finding[] {
  const durability = { topic: 'durability', detail: `innodb_flush_log_at_trx_commit is ${flush}` };
  return [
    { topic: 'version', detail: /MariaDB/.test(String(version)) ? String(version) : `MySQL ${version}` },
    /^(0|OFF)$/.test(String(replica))
      ? { topic: 'topology', detail: 'a writable server' }
      : { topic: 'topology', detail: 'a read-only server', remedy: 'Connect to the primary' },
    Number(flush) % 2 === 1
      ? durability
      : { ...durability, remedy: 'Set it to 1, or a crash can forget a lock that is held' },
  ];
}
