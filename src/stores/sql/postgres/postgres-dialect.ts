import type { Finding, StoreContext } from '../../../store.ts';
import { Connections } from '../connections.ts';
import type { Dialect, Trouble, Value } from '../dialect.ts';
import { bind } from '../renewal.ts';
import { isBadCertificate } from '../server-settings.ts';
import { ignore, isDirect, lenderOf, type PostgresPool, type PostgresQueryable } from './driver.ts';
import { Listener } from './listener.ts';
import { preparing } from './prepared.ts';
import { schemaOf, statementsOf } from './statements.ts';
import { swap } from './swap.ts';

const TROUBLES: Record<string, Trouble> = {
  '42P01': 'no-table',
  '40001': 'conflict',
  '40P01': 'conflict',
  '42501': 'denied',
  '3F000': 'denied',
  '42703': 'denied',
  '28000': 'refused',
  '28P01': 'refused',
  '3D000': 'refused',
};
/** What pg and PgBouncer say, with no code of its own, when a login can never work. */
const REFUSALS = /authentication failed|no such (user|database)|password must be|does not support SSL/;
/** The ways in which CREATE TABLE IF NOT EXISTS fails when another process is creating it too. */
const CREATED_MEANWHILE = ['23505', '42P07', '42710'];

function classify(error: unknown): Trouble | undefined {
  const { code = '', message } = error as NodeJS.ErrnoException;
  return TROUBLES[code] ?? (REFUSALS.test(message) || isBadCertificate(error) ? 'refused' : undefined);
}

/** `end` comes with a pool that is ours. On any other, and behind a pooler, nothing is left on a connection. */
export function postgresDialect(pool: PostgresPool, table: string, context: StoreContext, end?: () => void): Dialect {
  const connections = new Connections(lenderOf(pool), context.ttlMs);
  const listener = new Listener(pool, context);
  const schema = schemaOf(table);
  const statements = statementsOf(table);
  // An idle connection that breaks is reported on the pool. Removing first keeps it to one listener for all links.
  pool.off('error', ignore);
  pool.on('error', ignore);

  const query = (sql: string, values?: Value[]) => connections.use((client) => client.query(sql, values));
  const prepared = preparing();
  const often = end
    ? (sql: string, values: Value[]) => connections.use((client) => prepared(client, sql, values))
    : query;

  return {
    table,
    schema,
    // Not now(), which stands still from the start of the transaction.
    now: "floor(date_part('epoch', clock_timestamp()) * 1000)::bigint",
    // A planner that sees the number, and whose statistics lag, expects fewer rows and sorts all the rest for each page.
    limit: (count) => `LIMIT (SELECT ${count})`,
    select: async (sql, values) => (await query(numbered(sql), values)).rows,
    change: async (sql, values) => (await query(numbered(sql), values)).rowCount ?? 0,
    async read(columns, keys) {
      if (keys.length === 2) return (await often(statements.readTwo(columns), keys)).rows;
      return (await often(statements.read(columns), [JSON.stringify(keys)])).rows;
    },
    swap: (writes) => swap(often, statements, writes, context.instance),
    async renew(renewal) {
      const { sql, values } = bind(statements.renew, renewal, (list) => [JSON.stringify(list)]);
      return (await query(numbered(sql), values)).rowCount ?? 0;
    },
    remove: (rows) => query(statements.remove, [JSON.stringify(rows, ['key', 'version'])]),
    raise: (mark) => query(statements.raise, [mark]),
    create: () => query(schema).catch((error) => CREATED_MEANWHILE.includes(error.code) || Promise.reject(error)),
    classify,
    diagnose: () => connections.use(diagnose),
    push: listener,
    close() {
      listener.close();
      connections.close();
      end?.();
    },
  };
}

function numbered(sql: string): string {
  let count = 0;
  return sql.replaceAll('?', () => `$${++count}`);
}

async function diagnose(client: PostgresQueryable): Promise<Finding[]> {
  const { rows } = await client.query(`SELECT current_setting('server_version') AS version,
    current_setting('fsync') AS fsync, current_setting('synchronous_commit') AS commit,
    current_setting('synchronous_standby_names') AS standbys, pg_is_in_recovery() AS standby`);
  const { version, fsync, commit, standbys, standby } = rows[0];
  const route = (await isDirect(client)) ? 'reached directly' : 'behind a pooler, so waiters poll';
  const replicas = standbys ? 'with a synchronous standby' : 'with no synchronous standby';
  const durability = { topic: 'durability', detail: `fsync is ${fsync}, synchronous_commit is ${commit}` };
  return [
    { topic: 'version', detail: `PostgreSQL ${version}` },
    standby
      ? { topic: 'topology', detail: 'a standby', remedy: 'Connect to the primary' }
      : { topic: 'topology', detail: `a primary ${replicas}, ${route}` },
    fsync === 'off' || commit === 'off'
      ? { ...durability, remedy: 'Turn both on, or a crash can forget a lock that is held' }
      : durability,
  ];
}
