import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RedisClient } from '@redis/client';
import { tempFolder } from './folders.ts';
import { freePort } from './ports.ts';
import { type Server, startServer } from './processes.ts';
import { findProgram } from './programs.ts';

export interface RedisOptions {
  /** More arguments, such as `['--maxmemory', '4mb']` or `['--sentinel']`. */
  args?: string[];
  /** The text of its configuration file, which the server may rewrite and which outlives a restart. */
  config?: string;
  password?: string;
  port?: number;
}

export interface Redis extends Omit<Server, 'restart'> {
  readonly port: number;
  readonly url: string;
  readonly folder: string;
  /** Sends one command on a new connection, and gives the RESP2 reply. */
  send(...command: (string | number)[]): Promise<unknown>;
  /** The fields of `INFO`. */
  info(): Promise<Record<string, string>>;
  /** Kills it if it runs. It comes back empty or, with `snapshot`, as of the last `send('SAVE')`. `args` are added. */
  restart(options?: { snapshot?: boolean; args?: string[] }): Promise<void>;
  stop(): Promise<void>;
}

/** Starts `redis-server`, or the program that REDIS_SERVER names. */
export async function startRedis(options: RedisOptions = {}): Promise<Redis> {
  const { REDIS_SERVER } = process.env;
  const program = await (REDIS_SERVER ? findProgram(REDIS_SERVER) : findProgram('redis-server', 'redis-server'));
  const { password, config = '', args: extra = [] } = options;
  const port = options.port ?? (await freePort());
  const folder = tempFolder();
  const url = `redis://${password ? `:${encodeURIComponent(password)}@` : ''}127.0.0.1:${port}`;
  const file = join(folder, 'redis.conf');
  const data = extra.includes('--sentinel') ? [] : ['save ""', 'repl-diskless-sync-delay 0'];
  writeFileSync(file, [`port ${port}`, 'bind 127.0.0.1', `dir "${folder}"`, ...data, config, ''].join('\n'));
  const args = [file, ...(password ? ['--requirepass', password] : []), ...extra];

  const send = async (...command) => {
    const client = new RedisClient({ url, RESP: 2, disableClientInfo: true, socket: { reconnectStrategy: false } });
    await client.on('error', () => {}).connect();
    try {
      return await client.sendCommand(command.map(String));
    } finally {
      if (client.isOpen) client.destroy();
    }
  };
  const server = await startServer(program, args, { ready: () => send('PING') });
  return {
    port,
    url,
    folder,
    send,
    get process() {
      return server.process;
    },
    freeze: server.freeze,
    thaw: server.thaw,
    kill: server.kill,
    stop: () => server.kill(),
    async info() {
      const fields = String(await send('INFO')).matchAll(/^(\w+):(.*)$/gm);
      return Object.fromEntries([...fields].map(([, key, value]) => [key, value]));
    },
    async restart({ snapshot = false, args: added = [] } = {}) {
      await server.kill();
      if (!snapshot) rmSync(join(folder, 'dump.rdb'), { force: true });
      await server.restart([...args, ...added]);
    },
  };
}
