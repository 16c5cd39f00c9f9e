import { Chain, type Linked } from '../../chain.ts';
import { StoreUnavailableError, UnsupportedError } from '../../errors.ts';
import {
  type Client,
  type Driver,
  NO_AUTH,
  NO_CHILDREN_FOR_EPHEMERALS,
  NO_DATA,
  NO_NODE,
  type Op,
  type Reply,
  type Result,
  type Stat,
  type Watcher,
} from './driver.ts';
import type { Server, Settings } from './settings.ts';

export interface Node {
  readonly data: Buffer;
  readonly stat: Stat;
}

/** A transaction that changed nothing, because of the operation at `index`. */
export interface Refusal {
  readonly index: number;
  readonly code: number;
}

export interface Identity {
  readonly sessionId: Buffer;
  readonly sessionPassword: Buffer;
}

interface Request extends Linked<Request> {
  send(): void;
  fail(error: Error): void;
}

/** Replies come in order, so further reads wait here, where a heartbeat can pass them. */
const MOST_SENT = 64;
const CONNECTION_LOSS = -4;

export class SessionExpired extends Error {}

/** The error for a code that the caller did not expect. */
export function errorOf(code: number, path: string): Error {
  const quoted = JSON.stringify(path);
  if (code === NO_AUTH) {
    return new StoreUnavailableError(`ZooKeeper denied access to ${quoted}: check the credentials and the nodes' ACLs`);
  }
  if (code === NO_CHILDREN_FOR_EPHEMERALS) {
    return new UnsupportedError(`ZooKeeper cannot create ${quoted}: its parent is an ephemeral node`);
  }
  return new Error(`ZooKeeper answered error ${code} for ${quoted}`);
}

/**
 * One TCP connection to one server. The driver's own reconnecting is switched off: it never notices silence, sends
 * waiting requests ahead of the credentials, and sets all watches again in one packet, which can be too large.
 */
export class Connection {
  /** Resolves once the server has accepted the session. */
  readonly accepted: Promise<Identity & { timeoutMs: number }>;
  /** Resolves to the reason, once the connection has ended. */
  readonly ended: Promise<Error>;
  /** When the server last sent anything. */
  heardAt = performance.now();
  private readonly client: Client;
  private readonly acls: unknown[];
  private readonly sent = new Chain<Request>();
  private readonly unsent = new Chain<Request>();
  private reason: Error | undefined = undefined;

  constructor(driver: Driver, settings: Settings, server: Server, sessionTimeout: number, identity?: Identity) {
    const { sessionId, sessionPassword } = identity ?? {};
    const client = driver.createClient('unused', { sessionTimeout, sessionId, sessionPassword });
    const manager = client.connectionManager;
    const { onSocketData } = manager;
    this.client = client;
    this.acls = settings.acl === 'open' ? driver.ACL.OPEN_ACL_UNSAFE : driver.ACL.CREATOR_ALL_ACL;
    if (settings.digest) client.addAuthInfo('digest', settings.digest());
    manager.findNextServer = (use) => use(server);
    // The driver throws here on any error code that is newer than it is, such as "session moved" or "throttled".
    manager.onSocketData = (data) => {
      if (data.length > 0) this.heardAt = performance.now();
      try {
        if (!this.reason) onSocketData.call(manager, data);
      } catch (cause) {
        this.end(new Error(`ZooKeeper's reply could not be read: ${(cause as Error).message}`, { cause }));
      }
    };
    client.connect();
    manager.connect = () => {};

    manager.socket.on('error', (error) => this.end(error));
    client.once('expired', () => this.end(new SessionExpired('The ZooKeeper session expired')));
    client.once('authenticationFailed', () => this.end(new StoreUnavailableError('ZooKeeper refused the credentials')));
    this.ended = new Promise((resolve) => {
      manager.socket.prependOnceListener('close', () => {
        // The driver stops its connect timer only on an error.
        manager.socket.emit('error', new Error(`ZooKeeper at ${server.host}:${server.port} closed the connection`));
        resolve(this.reason as Error);
      });
    });
    this.accepted = new Promise((resolve, reject) => {
      this.ended.then(reject);
      client.once('connected', () => {
        const timeoutMs = client.getSessionTimeout();
        resolve({ sessionId: client.getSessionId(), sessionPassword: client.getSessionPassword(), timeoutMs });
      });
    });
  }

  get isWaiting(): boolean {
    return this.sent.size > 0;
  }

  /** A watch on the data fires when the node is changed or deleted. None is set if there is no node. */
  data(path: string, watcher?: Watcher): Promise<Node | undefined> {
    return this.read<Buffer | undefined, Node>(
      path,
      (reply) => this.client.getData(path, watcher, reply),
      (data = NO_DATA, stat) => ({ data, stat }),
    );
  }

  /** A watch on the children fires when one comes or goes, or the node is deleted. */
  children(path: string, watcher?: Watcher): Promise<string[] | undefined> {
    return this.read<string[], string[]>(
      path,
      (reply) => this.client.getChildren(path, watcher, reply),
      (children) => children,
    );
  }

  transact(ops: readonly Op[]): Promise<Result[] | Refusal> {
    const transaction = this.client.transaction();
    for (const op of ops) if (op.mode !== undefined) op.acls = this.acls;
    transaction.ops = ops;
    return this.request<Result[] | undefined, Result[] | Refusal>(
      true,
      (reply) => transaction.commit(reply),
      (error, results) => {
        if (!results) throw errorOf(error?.code ?? 0, ops[0]?.path ?? '');
        return error ? { index: results.findIndex(({ err }) => err), code: error.code } : results;
      },
    );
  }

  /** Asks the server to end the session, after which it closes the connection. */
  closeSession(): void {
    if (!this.reason) this.client.close();
  }

  end(reason: Error): void {
    if (this.reason) return;
    this.reason = reason;
    this.client.connectionManager.socket.destroy();
    for (const request of [...this.sent.toArray(), ...this.unsent.toArray()]) request.fail(reason);
  }

  private read<T, R>(path: string, send: (reply: Reply<T>) => void, shape: (value: T, stat: Stat) => R) {
    return this.request<T, R | undefined>(false, send, (error, value, stat) => {
      if (error && error.code !== NO_NODE) throw errorOf(error.code, path);
      return error ? undefined : shape(value, stat);
    });
  }

  private request<T, R>(
    urgent: boolean,
    send: (reply: Reply<T>) => void,
    shape: (...reply: Parameters<Reply<T>>) => R,
  ): Promise<R> {
    return new Promise((resolve, fail) => {
      if (this.reason) throw this.reason;
      const reply: Reply<T> = (error, value, stat) => {
        if (error?.code === CONNECTION_LOSS) this.end(new Error('The connection to ZooKeeper was lost'));
        if (this.reason) return;
        this.sent.remove(request);
        try {
          resolve(shape(error, value, stat));
        } catch (thrown) {
          fail(thrown);
        }
        const next = this.unsent.first;
        if (!next) return;
        this.unsent.remove(next);
        next.send();
      };
      const request: Request = {
        previous: undefined,
        next: undefined,
        fail,
        send: () => {
          if (!this.isWaiting) this.heardAt = performance.now();
          this.sent.push(request);
          // The driver would count on past 32 bits, and then throw.
          this.client.connectionManager.xid %= 2 ** 30;
          send(reply);
        },
      };
      if (urgent || this.sent.size < MOST_SENT) request.send();
      else this.unsent.push(request);
    });
  }
}
