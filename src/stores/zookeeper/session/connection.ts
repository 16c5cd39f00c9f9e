import { Chain, type Linked } from '../../../chain.ts';
import { StoreUnavailableError, UnsupportedError } from '../../../errors.ts';
import type { Server, Settings } from '../settings.ts';
import {
  type Client,
  type Driver,
  type Identity,
  NO_AUTH,
  NO_CHILDREN_FOR_EPHEMERALS,
  NO_DATA,
  NO_NODE,
  type Op,
  type Reply,
  type Result,
  type Stat,
  type Wanted,
} from './driver.ts';
import { openClient } from './open-client.ts';

export interface Node {
  readonly data: Buffer;
  readonly stat: Stat;
}

/** A transaction that changed nothing, because of the operation at `index`. */
export interface Refusal {
  readonly index: number;
  readonly code: number;
}

interface Request extends Linked<Request> {
  send(): void;
  fail(error: Error): void;
}

/** Replies come in order, so further reads wait here, where a heartbeat can pass them. */
const MOST_SENT = 64;
const CONNECTION_LOSS = -4;
/** The driver sets a watch if it is given a function. `openClient` sees to it that none is called. */
const WATCH = (): void => {};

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

/** One TCP connection to one server, and the requests on it. */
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

  constructor(driver: Driver, settings: Settings, server: Server, wanted: Wanted, changed: (path: string) => void) {
    const heard = (): boolean => {
      this.heardAt = performance.now();
      return !this.reason;
    };
    const client = openClient(driver, settings, server, wanted, { heard, changed, end: (reason) => this.end(reason) });
    this.client = client;
    this.acls = settings.acl === 'open' ? driver.ACL.OPEN_ACL_UNSAFE : driver.ACL.CREATOR_ALL_ACL;
    this.ended = new Promise((resolve) => {
      client.connectionManager.socket.once('close', () => resolve(this.reason as Error));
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
  data(path: string, watch = false): Promise<Node | undefined> {
    return this.read<Buffer | undefined, Node>(
      path,
      (reply) => this.client.getData(path, watch ? WATCH : undefined, reply),
      (data = NO_DATA, stat) => ({ data, stat }),
    );
  }

  /** A watch on the children fires when one comes or goes, or the node is deleted. */
  children(path: string, watch = false): Promise<string[] | undefined> {
    return this.read<string[], string[]>(
      path,
      (reply) => this.client.getChildren(path, watch ? WATCH : undefined, reply),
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

  /** The requests of one tick go in one write. */
  private cork(): void {
    const { socket } = this.client.connectionManager;
    if (socket.writableCorked) return;
    socket.cork();
    process.nextTick(() => socket.uncork());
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
          this.cork();
          send(reply);
        },
      };
      if (urgent || this.sent.size < MOST_SENT) request.send();
      else this.unsent.push(request);
    });
  }
}
