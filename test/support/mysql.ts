import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import mysql from 'mysql2/promise';
import { tempFolder } from './folders.ts';
import { freePort } from './ports.ts';
import { startServer } from './processes.ts';
import { findProgram } from './programs.ts';

const run = promisify(execFile);
export const PASSWORD = 'my-s3cret';

const SETUP = `CREATE DATABASE IF NOT EXISTS app;
CREATE USER IF NOT EXISTS admin@'%' IDENTIFIED BY '${PASSWORD}';
GRANT ALL ON *.* TO admin@'%' WITH GRANT OPTION;
`;

const urlAt = (port) => `mysql://admin:${PASSWORD}@127.0.0.1:${port}/app`;

/** MariaDB with the default durability, or the mysqld that MYSQL_SERVER names. `tls` is from `makeCertificate`. */
export async function startMysql({
  args = [],
  tls,
}: {
  args?: string[];
  tls?: { keyFile: string; certFile: string };
} = {}) {
  const program = await findProgram(process.env.MYSQL_SERVER ?? 'mariadbd', 'mariadb-server');
  const isMariadb = (await run(program, ['--version'])).stdout.includes('MariaDB');
  const folder = tempFolder();
  writeFileSync(join(folder, 'setup.sql'), SETUP);
  const common = ['--no-defaults', `--datadir=${folder}/data`, `--user=${userInfo().username}`, `--tmpdir=${folder}`];
  if (isMariadb) {
    const install = await findProgram('mariadb-install-db', 'mariadb-server');
    await run(install, [...common, '--skip-test-db', '--skip-name-resolve', '--innodb-flush-method=nosync']);
  } else await run(program, [...common, '--initialize-insecure']);

  const port = await freePort();
  const socket = join(folder, 'socket');
  /** Runs SQL on a connection of its own, and gives the rows. */
  async function query(sql, values?) {
    const connection = await mysql.createConnection({
      socketPath: socket,
      user: 'admin',
      password: PASSWORD,
      database: 'app',
      multipleStatements: true,
    });
    try {
      return (await connection.query(sql, values))[0];
    } finally {
      await connection.end();
    }
  }
  const all = [
    ...common,
    ...[
      '--bind-address=127.0.0.1',
      `--port=${port}`,
      `--socket=${socket}`,
      '--skip-name-resolve',
      '--loose-mysqlx=OFF',
    ],
    `--init-file=${folder}/setup.sql`,
    ...(tls ? [`--ssl-key=${tls.keyFile}`, `--ssl-cert=${tls.certFile}`] : []),
    ...args,
  ];
  const server = await startServer(program, all, { ready: () => query('SELECT 1') });
  return Object.assign(server, { port, socket, url: urlAt(port), urlAt, query, stop: () => server.kill() });
}
