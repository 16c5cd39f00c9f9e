import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Finding } from '../../store.ts';
import { create, EPHEMERAL_SEQUENTIAL, NO_DATA, remove } from './session/driver.ts';
import type { Session } from './session/session.ts';
import type { Server } from './settings.ts';

/** `srvr` is the one status command that servers allow by default. */
async function describe({ host, port }: Server): Promise<{ address: string; version?: string; mode?: string }> {
  const address = `${host}:${port}`;
  const socket = connect({ host, port, signal: AbortSignal.timeout(2_000) });
  socket.write('srvr');
  const status = await text(socket).catch(() => '');
  const version = /^Zookeeper version: ([\d.]+)/m.exec(status)?.[1];
  const mode = /^Mode: ([\w-]+)/m.exec(status)?.[1] ?? (status.includes('whitelist') ? 'answering' : undefined);
  return { address, version, mode };
}

async function permissions(session: Session): Promise<Finding> {
  const { root, acl } = session.settings;
  try {
    const made = await session.commit([create(`${root}/%probe`, NO_DATA, EPHEMERAL_SEQUENTIAL)]);
    if ('code' in made) throw new Error(`cannot create nodes under ${root}`);
    await session.attempt([remove(made.results[0]?.path as string)]);
    await session.children(root);
    return { topic: 'permissions', detail: `sufficient; new nodes are for ${acl === 'open' ? 'anyone' : 'this user'}` };
  } catch (error) {
    const remedy = `Give this user the rights cdr on ${root}`;
    return { topic: 'permissions', detail: (error as Error).message, remedy };
  }
}

export async function diagnose(session: Session, askedMs: number): Promise<Finding[]> {
  await session.sync();
  const [servers, rights] = await Promise.all([
    Promise.all(session.settings.servers.map(describe)),
    permissions(session),
  ]);
  const versions = new Set(servers.flatMap(({ version }) => version ?? []));
  const topology = servers.map(({ address, mode }) => `${address} ${mode ?? 'is not serving'}`).join(', ');
  let remedy: string | undefined;
  if (servers.some(({ mode }) => !mode)) remedy = 'Start the servers that are not serving, or correct their addresses';
  if (servers.length > 1 && servers.some(({ mode }) => mode === 'standalone')) {
    remedy = 'List only the servers of one ensemble: separate servers do not see the locks of one another';
  }
  const timeout: Finding = { topic: 'session timeout', detail: `${session.timeoutMs} ms, for a ttlMs of ${askedMs}` };
  const bounds = "Keep ttlMs between the servers' minSessionTimeout and maxSessionTimeout";
  return [
    { topic: 'version', detail: `ZooKeeper ${[...versions].join(', ') || '(not shown)'}` },
    { topic: 'topology', detail: topology, ...(remedy && { remedy }) },
    session.timeoutMs === askedMs ? timeout : { ...timeout, remedy: bounds },
    rights,
  ];
}
