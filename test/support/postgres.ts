import { execFile, execFileSync } from 'node:child_process';
import { chownSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { tempFolder } from './folders.ts';
import { freePort } from './ports.ts';
import { startServer } from './processes.ts';
import { findProgram } from './programs.ts';

const DEBIAN = '/usr/lib/postgresql';
export const PASSWORD = 'pg-s3cret';

/** Neither PostgreSQL nor PgBouncer will run as root. */
function account() {
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  return process.getuid() === 0 ? { uid: id('-u'), gid: id('-g') } : {};
}

/** A folder with these files, which the server's account owns. */
function folderWith(files: Record<string, string>) {
  const folder = tempFolder();
  const { uid, gid } = account();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text, { mode: 0o600 });
  if (uid) for (const name of ['.', ...Object.keys(files)]) chownSync(join(folder, name), uid, gid);
  return folder;
}

function findServer() {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
  return versions.map((version) => join(DEBIAN, version, 'bin/postgres')).find(existsSync);
}

const urlAt = (port) => `postgres://admin:${PASSWORD}@127.0.0.1:${port}/postgres`;

/** Runs SQL on a connection of its own, and gives the rows. */
async function queryAt(port, sql, values?) {
  const client = new pg.Client(urlAt(port)).on('error', () => {});
  try {
    await client.connect();
    return (await client.query(sql, values)).rows;
  } finally {
    await client.end();
  }
}

/** A server with the default durability. POSTGRES_SERVER picks the program. `tls` is from `makeCertificate`. */
export async function startPostgres({
  args = [],
  tls,
}: {
  args?: string[];
  tls?: { keyFile: string; certFile: string };
} = {}) {
  const program = await findProgram(process.env.POSTGRES_SERVER ?? findServer, 'postgresql');
  const copies = tls && { key: readFileSync(tls.keyFile, 'utf8'), cert: readFileSync(tls.certFile, 'utf8') };
  const folder = folderWith({ password: PASSWORD, ...copies });
  const options = { ...account(), cwd: folder };
  const init = [
    '-D',
    'data',
    '-U',
    'admin',
    '-A',
    'scram-sha-256',
    '--pwfile=password',
    '--no-sync',
    '--no-locale',
    '-EUTF8',
  ];
  await promisify(execFile)(join(dirname(program), 'initdb'), init, options);

  const port = await freePort();
  const query = (sql, values?) => queryAt(port, sql, values);
  const secure = tls ? ['--ssl=on', `--ssl_key_file=${folder}/key`, `--ssl_cert_file=${folder}/cert`] : [];
  // System V shared memory would outlive a killed server, and syncing each file makes recovery slow.
  const tidy = ['--dynamic_shared_memory_type=mmap', '--recovery_init_sync_method=syncfs'];
  const all = ['-D', 'data', '-h', '127.0.0.1', '-p', String(port), '-k', folder, ...tidy, ...secure, ...args];
  const server = await startServer(program, all, { ...options, family: true, ready: () => query('SELECT 1') });
  return Object.assign(server, {
    port,
    folder,
    url: urlAt(port),
    urlAt,
    query,
    // SIGQUIT is an immediate shutdown, which still frees the server's shared memory.
    stop: () => server.kill('SIGQUIT'),
  });
}

/** PgBouncer in transaction mode, before the server on `target`. */
export async function startPgBouncer(target: number) {
  const port = await freePort();
  const ini = `[databases]
postgres = host=127.0.0.1 port=${target}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 3
`;
  const cwd = folderWith({ ini, users: `"admin" "${PASSWORD}"\n` });
  const ready = () => queryAt(port, 'SELECT 1');
  const server = await startServer(await findProgram('pgbouncer', 'pgbouncer'), ['ini'], { ...account(), cwd, ready });
  return { port, url: urlAt(port), stop: () => server.kill() };
}
