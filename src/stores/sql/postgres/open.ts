import type { Address } from '../../../address.ts';
import type { Store } from '../../../store.ts';
import { loadDriver } from '../../load-driver.ts';
import { CONNECT_MS, POOL_SIZE, Sockets, serverSettings } from '../server-settings.ts';
import { SqlLink } from '../sql-link.ts';
import { quoteTable } from '../table-name.ts';
import { ignore } from './driver.ts';
import { postgresDialect } from './postgres-dialect.ts';

export async function openStore(address: Address, options: Record<string, unknown>): Promise<Store> {
  const { host, port, socket, user, password, database, tls, given } = serverSettings(address, options, ['host'], 5432);
  const table = quoteTable('"', given.table);
  const { default: pg } = await loadDriver('pg', () => import('pg'));
  const ssl = tls && { ...(tls.checkName ? {} : { checkServerIdentity: () => undefined }), ...tls.options };

  return {
    open(context) {
      const sockets = new Sockets();
      const pool = new pg.Pool({
        host: socket ?? host,
        port,
        user,
        password,
        database,
        ssl,
        max: POOL_SIZE,
        connectionTimeoutMillis: CONNECT_MS,
        fallback_application_name: 'lockstead',
        stream: () => sockets.create(),
      });
      const end = (): void => {
        pool.end().catch(ignore);
        sockets.close();
      };
      return new SqlLink(postgresDialect(pool, table, context, end), context);
    },
  };
}
