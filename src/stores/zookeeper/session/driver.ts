import { loadDriver } from '../../load-driver.ts';

export interface Identity {
  readonly sessionId: Buffer;
  readonly sessionPassword: Buffer;
}

/** The session to ask for: a new one, or the one with this identity. */
export interface Wanted extends Partial<Identity> {
  readonly sessionTimeout: number;
}

/** The part of node-zookeeper-client that is used. A 64-bit number is 8 bytes, the most significant first. */
export interface Driver {
  createClient(hosts: string, options: Wanted): Client;
  ACL: { OPEN_ACL_UNSAFE: unknown[]; CREATOR_ALL_ACL: unknown[] };
}

export interface Stat {
  readonly mzxid: Buffer;
  readonly ctime: Buffer;
  readonly mtime: Buffer;
  readonly version: number;
  readonly numChildren: number;
}

export interface Result {
  readonly path?: string;
  readonly stat?: Stat;
  readonly err?: number;
}

export type Reply<T> = (error: { code: number } | null | undefined, value: T, stat: Stat) => void;

export interface Client {
  connect(): void;
  close(): void;
  once(event: 'connected' | 'expired' | 'authenticationFailed', listener: () => void): void;
  addAuthInfo(scheme: string, auth: Buffer): void;
  getSessionId(): Buffer;
  getSessionPassword(): Buffer;
  getSessionTimeout(): number;
  getData(path: string, watcher: (() => void) | undefined, reply: Reply<Buffer | undefined>): void;
  getChildren(path: string, watcher: (() => void) | undefined, reply: Reply<string[]>): void;
  /** `ops` is filled directly, because the transaction's own methods take version 0 for "any version". */
  transaction(): { ops: readonly Op[]; commit(reply: Reply<Result[] | undefined>): void };
  /** Not public, but the only way to the socket. The peer dependency is pinned for this reason. */
  connectionManager: {
    socket: import('node:net').Socket;
    /** The number of the next request. */
    xid: number;
    connect(): void;
    findNextServer(use: (server: { host: string; port: number }) => void): void;
    onSocketData(data: Buffer): void;
    registerDataWatcher(): void;
    registerChildWatcher(): void;
    watcherManager: { emit(event: { path: string }): void };
  };
}

/** One operation of a transaction. */
export interface Op {
  readonly type: number;
  readonly path: string;
  readonly data?: Buffer;
  readonly version?: number;
  readonly mode?: number;
  /** For a create. The connection fills it in. */
  acls?: unknown[];
}

const PERSISTENT = 0;
export const EPHEMERAL = 1;
export const EPHEMERAL_SEQUENTIAL = 3;
export const ANY_VERSION = -1;

export const NO_NODE = -101;
export const NO_AUTH = -102;
export const BAD_VERSION = -103;
export const NO_CHILDREN_FOR_EPHEMERALS = -108;
export const NODE_EXISTS = -110;
export const NOT_EMPTY = -111;

export const NO_DATA: Buffer = Buffer.alloc(0);

export const create = (path: string, data = NO_DATA, mode = PERSISTENT): Op => ({ type: 1, path, data, mode });
export const remove = (path: string, version = ANY_VERSION): Op => ({ type: 2, path, version });
export const setData = (path: string, data = NO_DATA, version = ANY_VERSION): Op => ({ type: 5, path, data, version });
export const check = (path: string, version: number): Op => ({ type: 13, path, version });

/** Milliseconds since 1970. */
export const timeOf = (time: Buffer): number => time.readUIntBE(2, 6);

export async function loadZooKeeper(): Promise<Driver> {
  const loaded = await loadDriver('node-zookeeper-client', () => import('node-zookeeper-client'));
  return loaded.default as unknown as Driver;
}
