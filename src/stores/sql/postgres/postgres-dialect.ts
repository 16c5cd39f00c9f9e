import type { Finding, StoreContext } from '../../../store.ts';
import { Connections } from '../connections.ts';
import type { Dialect, Trouble, Value, Write } from '../dialect.ts';
import { isBadCertificate } from '../server-settings.ts';
import { ignore, lenderOf, type PostgresPool, type PostgresQueryable } from './driver.ts';
import { isDirect, Listener } from './listener.ts';
import { payloadsOf } from './payloads.ts';
import { schemaOf, statementsOf } from './statements.ts';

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

export function classify(error: unknown): Trouble | undefined {
  const { code = '', message } = error as NodeJS.ErrnoException;
  return TROUBLES[code] ?? (REFUSALS.test(message) || isBadCertificate(error) ? 'refused' : undefined);
}

/** No statement is prepared by name, and none leaves anything on its connection, so PgBouncer may pool transactions. */
export function postgresDialect(pool: PostgresPool, table: string, context: StoreContext, onClose = ignore): Dialect {
  const connections = new Connections(lenderOf(pool), context.ttlMs);
  const listener = new Listener(pool, context);
  const schema = schemaOf(table);
  const statements = statementsOf(table);
  // An idle connection that breaks is reported on the pool. Removing first keeps it to one listener for all links.
  pool.off('error', ignore);
  pool.on('error', ignore);

  const query = (sql: string, values?: Value[]) => connections.use((client) => client.query(sql, values));
  const swap = async (sql: string, writes: Write[], ...values: Value[]): Promise<string[]> => {
    const rows = writes.map((write) => {
      const { key, base, version, state, expiresAt } = write;
      return { key, base, version, state, until: expiresAt, notify: payloadsOf(write, context.instance, false) };
    });
    return (await query(sql, [JSON.stringify(rows), ...values])).rows.map(({ name }) => name);
  };
  const swapOne = async (sql: string, write: Write): Promise<number> => {
    const values = [write.key, write.base, write.version, write.state, write.expiresAt];
    // Only here is the row worth a NOTIFY, which takes a server-wide lock: a batch shares one read anyway.
    const notify = payloadsOf(write, context.instance, true);
    const { rowCount } = notify
      ? await query(sql + statements.andNotify, [...values, JSON.stringify(notify)])
      : await query(sql, values);
    return rowCount ?? 0;
  };

  return {
    table,
    schema,
    // Not now(), which stands still from the start of the transaction.
    now: "floor(date_part('epoch', clock_timestamp()) * 1000)::bigint",
    select: async (sql, values) => (await query(numbered(sql), values)).rows,
    change: async (sql, values) => (await query(numbered(sql), values)).rowCount ?? 0,
    async read(columns, keys) {
      if (keys.length === 2) return (await query(statements.readTwo(columns), keys)).rows;
      return (await query(statements.read(columns), [JSON.stringify(keys)])).rows;
    },
    insert: (writes, base) =>
      writes.length === 1 ? swapOne(statements.insertOne, writes[0] as Write) : swap(statements.insert, writes, base),
    update: (writes) =>
      writes.length === 1 ? swapOne(statements.updateOne, writes[0] as Write) : swap(statements.update, writes),
    remove: (rows) => query(statements.remove, [JSON.stringify(rows, ['key', 'version'])]),
    raise: (mark) => query(statements.raise, [mark]),
    create: () => query(schema).catch((error) => CREATED_MEANWHILE.includes(error.code) || Promise.reject(error)),
    classify,
    diagnose: () => connections.use(diagnose),
    push: listener,
    close() {
      listener.close();
      connections.close();
      onClose();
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
