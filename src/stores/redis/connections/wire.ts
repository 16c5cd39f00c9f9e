/** One socket's life, through some driver. It never reconnects, and never sends a command twice. */
export interface Wire {
  /** Connects and logs in. */
  open(): Promise<unknown>;
  /** Replies have the shapes of RESP2. */
  send(command: string[]): Promise<unknown>;
  subscribe(channel: string, listener: (text: string) => void): Promise<unknown>;
  /** Ends the socket now, in any state, and rejects the commands in flight. */
  destroy(): void;
}

/** The way to one server. */
export interface Route {
  /** host:port, for messages. */
  readonly label: string;
  /** `lost` may be called more than once, and after `destroy`. */
  dial(lost: (error: Error) => void): Wire;
  /** Whether the user has ended the client whose settings this route copies. */
  ended?(): boolean;
}

export interface Endpoint {
  readonly host: string;
  readonly port: number;
}

export function labelOf({ host, port }: Endpoint): string {
  return `${host}:${port}`;
}

/** The user's table of announced addresses: ioredis's `natMap`, or node-redis's `nodeAddressMap`. */
export type AddressMap = Readonly<Record<string, Endpoint>> | ((label: string) => Endpoint | null | undefined);

export function mapped(endpoint: Endpoint, map: AddressMap | null | undefined): Endpoint {
  const label = labelOf(endpoint);
  return (typeof map === 'function' ? map(label) : map?.[label]) ?? { host: endpoint.host, port: endpoint.port };
}

/** The ways to the servers of a Sentinel group or a Cluster. Endpoints are as the servers announce them. */
export interface Routes {
  /** The Sentinels or Cluster nodes to ask first. */
  readonly seeds: readonly Route[];
  /** To a Sentinel or Cluster node, to ask it who is primary. */
  witness(endpoint: Endpoint): Route;
  primary(endpoint: Endpoint): Route;
}
