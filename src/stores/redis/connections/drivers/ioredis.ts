import type { Loan } from '../borrowed-server.ts';
import type { Endpoint, Route, Wire } from '../wire.ts';

export interface IoredisOptions extends Partial<Endpoint> {
  readonly path?: string;
  readonly keyPrefix?: string | Buffer;
  readonly stringNumbers?: boolean;
  readonly replyMapping?: string;
  readonly [other: string]: unknown;
}

/** What every ioredis and iovalkey client has, a Cluster's included. */
export interface IoredisLife {
  readonly options: IoredisOptions;
  readonly status: string;
  readonly manuallyClosing?: boolean;
  connect(): Promise<unknown>;
}

/** What is used of a client of one server, in ioredis 5 and 6 and in iovalkey. */
export interface Ioredis extends IoredisLife {
  readonly connectionEpoch: number;
  /** Has the database that the user last selected. */
  readonly condition?: { readonly select: number } | null;
  readonly stream?: { destroy(): void };
  duplicate(overrides: object): Ioredis;
  call(name: string, args: string[]): Promise<unknown>;
  sendCommand(command: object): unknown;
  subscribe(channel: string): Promise<unknown>;
  on(event: 'error' | 'end', listener: (error?: Error) => void): unknown;
  on(event: 'message', listener: (channel: string, text: string) => void): unknown;
  disconnect(): void;
}

/** `call` reads the key prefix and auto-pipelining from the options of its `this`, so it is given one with neither. */
function senderOf(client: Ioredis): Wire['send'] {
  const plain = { options: {}, call: client.call, sendCommand: (command: object) => client.sendCommand(command) };
  return (command) => plain.call(command[0] as string, command.slice(1));
}

/** Turns off all that changes replies, and all that `Connection` does itself. */
const BARE = {
  protocol: 2,
  replyMapping: 'legacy',
  stringNumbers: false,
  keyPrefix: '',
  lazyConnect: true,
  retryStrategy: null,
  reconnectOnError: null,
  enableReadyCheck: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 0,
  maintNotifications: 'disabled',
  disableClientInfo: true,
  readOnly: false,
};

function dial(template: Ioredis, options: IoredisOptions, lost: (error: Error) => void): Wire {
  const client = template.duplicate({ db: template.condition?.select ?? template.options.db, ...options, ...BARE });
  const end = (error = new Error('Redis closed the connection')): void => lost(error);
  client.on('error', end);
  client.on('end', end);
  return {
    open: () => client.connect(),
    send: senderOf(client),
    subscribe(channel, listener) {
      client.on('message', (_, text) => listener(text));
      return client.subscribe(channel);
    },
    destroy() {
      client.disconnect();
      client.stream?.destroy();
    },
  };
}

/** A route through copies of `template`, with these options in place of its own, for as long as `owner` lasts. */
export function ioredisRoute(template: Ioredis, options: IoredisOptions, owner: IoredisLife): Route {
  const { path, host, port } = { ...template.options, ...options };
  return {
    label: path ?? `${host}:${port}`,
    dial: (lost) => dial(template, options, lost),
    ended: () => hasEnded(owner),
  };
}

/** Version 5, if it is ended between two attempts to connect, says "reconnecting" for good. */
export function hasEnded(client: IoredisLife): boolean {
  return client.status === 'end' || (client.status === 'reconnecting' && client.manuallyClosing === true);
}

/** A client made with `lazyConnect` connects at its first use, and this is one. */
export function wake(client: IoredisLife): void {
  if (client.status === 'wait') client.connect().catch(() => {});
}

/** Undefined for a client whose options change replies past repair. */
export function ioredisLoan(client: Ioredis): Loan | undefined {
  if (client.options.stringNumbers || client.options.replyMapping === 'resp3') return undefined;
  return {
    send: senderOf(client),
    get connects() {
      return client.connectionEpoch;
    },
    get isReady() {
      wake(client);
      return client.status === 'ready';
    },
  };
}
