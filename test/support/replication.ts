import type { Redis } from './redis.ts';
import { until } from './until.ts';

/** Configuration under which replicas, Sentinels and one `stranded` client log in as users that can be shut out. */
export const REPLICATION_CONFIG = [
  ...['replica', 'sentinel', 'stranded'].map((user) => `user ${user} on >${user} ~* &* +@all`),
  'masteruser replica',
  'masterauth replica',
  'repl-ping-replica-period 1',
].join('\n');

/** Cuts these users off from a server that everyone else still reaches. Returns what lets them back in. */
export async function shutOut(server: Redis, ...users: string[]): Promise<() => Promise<unknown>> {
  for (const user of users) {
    await server.send('ACL', 'SETUSER', user, 'off');
    await server.send('CLIENT', 'KILL', 'USER', user);
  }
  return () => Promise.all(users.map((user) => server.send('ACL', 'SETUSER', user, 'on')));
}

/** Resolves once `replica` has a full copy of `primary` and follows it. */
export function untilFollowing(replica: Redis, primary: Redis): Promise<unknown> {
  return until(async () => {
    const { master_port, master_link_status } = await replica.info();
    return master_port === String(primary.port) && master_link_status === 'up';
  }, 60_000);
}

export async function follow(replica: Redis, primary: Redis): Promise<void> {
  await replica.send('REPLICAOF', '127.0.0.1', primary.port);
  await untilFollowing(replica, primary);
}
