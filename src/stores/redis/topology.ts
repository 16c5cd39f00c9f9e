/** One Redis primary, whichever driver speaks to it. */
export interface Server {
  /**
   * Sends a command as it is, with no key prefix added. Text comes back as strings and integers as numbers. A command
   * is not kept for long while the server is away: it fails, and the core decides whether it is still wanted.
   */
  send(command: string[]): Promise<unknown>;
  /** Rises each time that the connection is made anew. If it rose during a command, the driver may have sent it twice. */
  readonly connects: number;
}

export interface Subscriber {
  /** Unless `trusted`, a deposed primary may have sent it: a grant in it is only a reason to ask the store. */
  message(text: string, trusted: boolean): void;
  /** The subscription is in place, for the first time or again. */
  up(): void;
  /** It was cut, or refused with this error. It is tried again until the topology is closed. */
  down(error?: Error): void;
}

/** Where keys live: on one server, on the primary that Sentinels name, or across a Cluster. */
export interface Topology {
  readonly kind: 'server' | 'sentinel' | 'cluster';
  /** The user's client's own key prefix, or ''. Keys given to this interface already start with it. */
  readonly keyPrefix: string;
  /** Resolves once the methods below can be used. After a failure it may be called again. */
  ready(): Promise<void>;
  /** The primary that has this key. It stays the same object for as long as it is the same node. Throws if none has. */
  locate(key: string): Server;
  /** A hash tag, braces included, that maps to the slot of this key. '' outside a Cluster. */
  tagOf(key: string): string;
  /** A hash tag of this primary's highest slot, the same for as long as it serves that slot. '' outside a Cluster. */
  homeTag(server: Server): string;
  /** In an order that is the same from call to call while the topology stands. */
  primaries(): Server[];
  /** A server has refused keys that were sent to it, or failed: look again at who has what. */
  refresh(): void;
  /**
   * The `performance.now()` at which the last check was sent that showed the process with this `run_id`, reached
   * through `server`, to be the primary with no failover under way. `-Infinity` if none has; `Infinity` for a lone server.
   */
  vouchedAt(server: Server, runId: string): number;
  /** Listens on a connection of its own. Called at most once. */
  subscribe(channel: string, subscriber: Subscriber): void;
  /** Ends what the topology opened, and never the user's client. */
  close(): Promise<void>;
}

/** Makes a topology for one link. `graceMs` is the recovery grace: checks run several times within it. At 0, all are vouched for. */
export type TopologySource = (graceMs: number) => Topology;
