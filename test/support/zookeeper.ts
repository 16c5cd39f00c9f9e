import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import driver from 'node-zookeeper-client';
import { tempFolder } from './folders.ts';
import { freePort } from './ports.ts';
import { type Server, startServer } from './processes.ts';
import { findProgram } from './programs.ts';
import { startProxy, type TcpProxy } from './proxy.ts';
import { until } from './until.ts';

/** A small JVM that starts quickly, at the cost of its top speed. */
export const QUICK_JVM = ['-Xmx192m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData'];

/** Fast expiry, and no waiting for a disk that other tests share. A killed server still keeps what it wrote. */
export const TEST_CONFIG = {
  tickTime: 25,
  maxSessionTimeout: 600_000,
  forceSync: 'no',
  preAllocSize: 1_024,
};

export interface ZooKeeper extends Server {
  readonly port: number;
  /** Its answer to a four-letter command. */
  ask(command: string): Promise<string>;
  /** `standalone`, `leader` or `follower`; undefined while it does not serve. */
  mode(): Promise<string | undefined>;
}

export interface ZooKeeperSettings {
  /** Replaces the settings that make tests quick. */
  config?: Record<string, string | number>;
  jvm?: string[];
}

/** `java` and a class path of Debian's jars, with ZooKeeper's first. */
export async function javaWith(...jars: string[]): Promise<[java: string, classPath: string]> {
  const zookeeper = await findProgram('/usr/share/java/zookeeper.jar', 'zookeeper');
  return [await findProgram('java', 'default-jre-headless'), [zookeeper, ...jars].join(':')];
}

async function ask(port: number, command: string, waitMs = 20_000): Promise<string> {
  const socket = connect({ port, host: '127.0.0.1', signal: AbortSignal.timeout(waitMs) });
  socket.write(command);
  return text(socket);
}

async function start(settings: ZooKeeperSettings, member?: { id: number; config: object }): Promise<ZooKeeper> {
  const { config = TEST_CONFIG, jvm = QUICK_JVM } = settings;
  const [java, classPath] = await javaWith('/usr/share/java/slf4j-simple.jar');
  const port = await freePort();
  const folder = tempFolder();
  const all = {
    dataDir: join(folder, 'data'),
    clientPort: port,
    clientPortAddress: '127.0.0.1',
    maxClientCnxns: 0,
    clientPortListenBacklog: 1_024,
    'admin.enableServer': false,
    '4lw.commands.whitelist': '*',
    ...member?.config,
    ...config,
  };
  const file = join(folder, 'zoo.cfg');
  const lines = Object.entries(all).map(([key, value]) => `${key}=${value}\n`);
  writeFileSync(file, lines.join(''));
  mkdirSync(all.dataDir);
  if (member) writeFileSync(join(all.dataDir, 'myid'), `${member.id}`);
  const mode = async () => /^Mode: (\w+)/m.exec(await ask(port, 'srvr', 1_000).catch(() => ''))?.[1];
  const main = `org.apache.zookeeper.server.${member ? 'quorum.QuorumPeerMain' : 'ZooKeeperServerMain'}`;
  const quiet = ['-Dorg.slf4j.simpleLogger.defaultLogLevel=error', '-Dzookeeper.jmx.log4j.disable=true'];
  const server = await startServer(java, [...jvm, ...quiet, '-cp', classPath, main, file], { ready: mode });
  return Object.assign(server, { port, mode, ask: (command) => ask(port, command) });
}

export const startZooKeeper = (settings: ZooKeeperSettings = {}): Promise<ZooKeeper> => start(settings);

/**
 * Passes connections on once `target` listens. A new follower calls before its leader listens, and tries again if it is
 * refused, but calls another election if a proxy accepts and then hangs up.
 */
async function startPatientRelay(target: number): Promise<number> {
  const reach = async () => {
    const socket = connect({ port: target, host: '127.0.0.1', noDelay: true });
    await once(socket, 'connect');
    return socket;
  };
  const relay = createServer({ noDelay: true, pauseOnConnect: true }, (client) => {
    until(reach, 2_000)
      .then((upstream) => pipeline(client, upstream, client))
      .catch(() => client.destroy());
  });
  const port = await freePort();
  await once(relay.listen(port, '127.0.0.1').unref(), 'listening');
  return port;
}

/** Three servers. Each follows its leader through `proxies` of its own, and outlasts `syncMs` of silence there. */
export async function startEnsemble(syncMs = 1_000) {
  const tickTime = 100;
  const members = await Promise.all(
    [1, 2, 3].map(async (id) => ({ id, port: await freePort(), votes: await freePort() })),
  );
  const startMember = async ({ id }) => {
    const config = { initLimit: 20_000 / tickTime, syncLimit: syncMs / tickTime };
    const proxies: TcpProxy[] = [];
    for (const peer of members) {
      if (peer.id !== id) proxies.push(await startProxy(await startPatientRelay(peer.port)));
      config[`server.${peer.id}`] = `127.0.0.1:${peer.id === id ? peer.port : proxies.at(-1).port}:${peer.votes}`;
    }
    return Object.assign(await start({ config: { ...TEST_CONFIG, tickTime } }, { id, config }), { proxies });
  };
  const servers = await Promise.all(members.map(startMember));
  return {
    servers,
    /** Resolves once one of those that run leads. */
    leader: () =>
      until(async () => {
        const modes = await Promise.all(servers.map((server) => server.mode()));
        return servers[modes.indexOf('leader')];
      }),
    async stop() {
      await Promise.all(servers.flatMap((server) => [server.kill(), ...server.proxies.map((proxy) => proxy.stop())]));
    },
  };
}

/** A plain client, to look at the nodes and to meddle with them. */
export async function openRawClient(port: number, digest?: string) {
  const client = driver.createClient(`127.0.0.1:${port}`);
  if (digest) client.addAuthInfo('digest', Buffer.from(digest));
  client.connect();
  await once(client, 'connected');
  const call = (method: string, ...args: unknown[]) => promisify(client[method]).call(client, ...args);
  return {
    call,
    /** Undefined if there is no such node. */
    children: async (path: string): Promise<string[] | undefined> =>
      call('getChildren', path).then(
        (children) => children.sort(),
        (error) => (error.name === 'NO_NODE' ? undefined : Promise.reject(error)),
      ),
    close: () => client.close(),
  };
}
