import { StoreUnavailableError } from '../../../errors.ts';
import type { Server, Settings } from '../settings.ts';
import type { Client, Driver, Wanted } from './driver.ts';

export class SessionExpired extends Error {}

export interface ClientUser {
  /** The server sent something. Answers whether it is still wanted. */
  heard(): boolean;
  /** A watch fired. */
  changed(path: string): void;
  /** The first reason is the true one. There is always one before the socket's `close` listeners run. */
  end(reason: Error): void;
}

const ignore = (): void => {};

/**
 * Connects the driver to one server, once. Its own reconnecting is switched off: it never notices silence, sends waiting
 * requests ahead of the credentials, and sets all watches again in one packet, which can be too large.
 */
export function openClient(
  driver: Driver,
  { digest }: Settings,
  server: Server,
  wanted: Wanted,
  user: ClientUser,
): Client {
  const client = driver.createClient('unused', wanted);
  const manager = client.connectionManager;
  const { onSocketData } = manager;
  if (digest) client.addAuthInfo('digest', digest());
  manager.findNextServer = (use) => use(server);
  // The driver would keep an emitter for each watch, which is more than all else that a held lock needs.
  manager.registerDataWatcher = manager.registerChildWatcher = ignore;
  manager.watcherManager.emit = ({ path }) => user.changed(path);
  // The driver throws here on any error code that is newer than it is, such as "session moved" or "throttled".
  manager.onSocketData = (data) => {
    try {
      if (user.heard()) onSocketData.call(manager, data);
    } catch (cause) {
      user.end(new Error(`ZooKeeper's reply could not be read: ${(cause as Error).message}`, { cause }));
    }
  };
  client.connect();
  manager.connect = ignore;

  manager.socket.on('error', (error) => user.end(error));
  client.once('expired', () => user.end(new SessionExpired('The ZooKeeper session expired')));
  client.once('authenticationFailed', () => user.end(new StoreUnavailableError('ZooKeeper refused the credentials')));
  manager.socket.prependOnceListener('close', () => {
    // The driver stops its connect timer only on an error.
    manager.socket.emit('error', new Error(`ZooKeeper at ${server.host}:${server.port} closed the connection`));
  });
  return client;
}
