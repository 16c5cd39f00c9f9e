import type { Loan } from '../borrowed-server.ts';
import type { Route, Wire } from '../wire.ts';

export interface NodeRedisOptions {
  readonly socket?: { readonly host?: string; readonly port?: number; readonly path?: string; readonly tls?: boolean };
  readonly keyPrefix?: string | Buffer;
  readonly password?: string;
  readonly [other: string]: unknown;
}

/** What is used of a node-redis client of one server, in versions 5 and 6. */
export interface NodeRedis {
  readonly options: NodeRedisOptions;
  readonly isOpen: boolean;
  readonly isReady: boolean;
  readonly socketEpoch: number;
  duplicate(overrides: object): NodeRedis;
  connect(): Promise<unknown>;
  sendCommand(command: string[], options?: object): Promise<unknown>;
  subscribe(channel: string, listener: (text: string) => void): Promise<unknown>;
  on(event: 'error', listener: (error: Error) => void): unknown;
  destroy(): void;
}

/** Turns off all that costs time for each command or each connection, and all that `Connection` does itself. */
const BARE = {
  url: undefined,
  RESP: 2,
  commandOptions: { timeout: undefined },
  commandsQueueMaxLength: undefined,
  maintNotifications: 'disabled',
  clientSideCache: undefined,
  emitInvalidate: false,
  disableClientInfo: true,
  disableOfflineQueue: true,
  pingInterval: undefined,
  readonly: false,
};

function dial(template: NodeRedis, options: NodeRedisOptions, lost: (error: Error) => void): Wire {
  // The client's own destroy() does not reach a socket that is still connecting.
  const connecting = new AbortController();
  const socket = { ...options.socket, reconnectStrategy: false, socketTimeout: undefined, signal: connecting.signal };
  const client = template.duplicate({ ...options, ...BARE, socket });
  client.on('error', lost);
  return {
    open: () => client.connect(),
    send: (command) => client.sendCommand(command),
    subscribe: (channel, listener) => client.subscribe(channel, listener),
    destroy() {
      try {
        client.destroy();
      } catch {
        // Version 5 throws if the socket has closed already.
      }
      connecting.abort();
    },
  };
}

/** A route through copies of `template`, with these options in place of its own. */
export function nodeRedisRoute(template: NodeRedis, options: NodeRedisOptions, ended?: () => boolean): Route {
  const { host = 'localhost', port = 6379, path } = options.socket ?? {};
  return { label: path ?? `${host}:${port}`, dial: (lost) => dial(template, options, lost), ended };
}

/** In place of the user's own: RESP3's maps (%) and doubles (,) come back as they do in RESP2. */
const PLAIN_REPLIES = {
  typeMapping: { 37: Array, 44: String },
  timeout: undefined,
  abortSignal: undefined,
  asap: false,
};

export function nodeRedisLoan(client: NodeRedis): Loan {
  return {
    send: (command) => client.sendCommand(command, PLAIN_REPLIES),
    get connects() {
      return client.socketEpoch;
    },
    get isReady() {
      return client.isReady && client.isOpen;
    },
  };
}
