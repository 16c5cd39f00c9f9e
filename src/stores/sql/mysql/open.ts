import type { Address } from '../../../address.ts';
import { checkBoolean } from '../../../check.ts';
import type { Store } from '../../../store.ts';
import { loadDriver } from '../../load-driver.ts';
import { CONNECT_MS, fromText, POOL_SIZE, Sockets, serverSettings } from '../server-settings.ts';
import { SqlLink } from '../sql-link.ts';
import { quoteTable } from '../table-name.ts';
import { mysqlDialect } from './mysql-dialect.ts';

/** Lets a MySQL 8 password be sent without TLS, under a key that the server gives and nobody has checked. */
const RETRIEVAL = 'allowPublicKeyRetrieval';

export async function openStore(address: Address, options: Record<string, unknown>): Promise<Store> {
  const settings = serverSettings(address, options, ['socketPath', RETRIEVAL], 3306);
  const { host, port, socket, user, password, database, tls, given } = settings;
  const table = quoteTable('`', given.table);
  const retrieve = checkBoolean(RETRIEVAL, fromText(given[RETRIEVAL] ?? false));
  if (!database) throw new TypeError(`url must name a database, as in ${address.scheme}://user:password@host/database`);
  const { default: mysql } = await loadDriver('mysql2', () => import('mysql2/promise'));

  return {
    open(context) {
      const sockets = new Sockets();
      const pool = mysql.createPool({
        host,
        port,
        socketPath: socket,
        user,
        password,
        database,
        ssl: tls && { verifyIdentity: tls.checkName, ...tls.options },
        // Left out unless it is wanted, as older drivers warn of options that they do not know.
        ...(retrieve && { [RETRIEVAL]: true }),
        connectionLimit: POOL_SIZE,
        connectTimeout: CONNECT_MS,
        // Otherwise the driver captures a stack for every statement.
        trace: false,
        stream() {
          const stream = sockets
            .create()
            .setNoDelay()
            .connect(socket ? { path: socket } : { host, port });
          // The driver tells TLS no name for an IP address, and the certificate would be checked against "localhost".
          return Object.assign(stream, { _host: host });
        },
      });
      // The server's default may be off.
      pool.pool.on('connection', (connection) => connection.query('SET autocommit = 1', () => {}));
      const end = (): void => {
        pool.end().catch(() => {});
        sockets.close();
      };
      return new SqlLink(mysqlDialect(pool, table, context, end), context);
    },
  };
}
