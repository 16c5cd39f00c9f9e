import { randomInt } from 'node:crypto';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { LocksClosedError, StoreUnavailableError } from '../../../errors.ts';
import type { Server, Settings } from '../settings.ts';
import { Connection } from './connection.ts';
import { type Identity, loadZooKeeper } from './driver.ts';
import { SessionExpired } from './open-client.ts';
import { Trust } from './trust.ts';

export interface DialerUser {
  /** There is a new connection, which has no watches. */
  connected(): void;
  /** The session's nodes are gone. A new session takes its place. */
  expired(): void;
  /** A watch fired. */
  readonly changed: (path: string) => void;
  /** Called ten times in each session timeout. */
  beat(): void;
  /** Sends a request that keeps the session alive. */
  heartbeat(connection: Connection): Promise<unknown>;
}

const LONGEST_BEAT_MS = 10_000;
const ignore = (): void => {};

/** Keeps a session alive across connections, and starts another when it expires. Connects at its first use. */
export class Dialer {
  /** What the server granted and, until then, what was asked for. */
  timeoutMs: number;
  /** The latest connection, once it can be used. */
  live: Connection | undefined = undefined;
  readonly trust = new Trust();
  private readonly settings: Settings;
  private readonly askedMs: number;
  private readonly user: DialerUser;
  private readonly closing = new AbortController();
  /** The server last tried. */
  private server: Server;
  private identity: Identity | undefined = undefined;
  private latest: Connection | undefined = undefined;
  private connecting: Promise<Connection> | undefined = undefined;
  /** Connections that failed since the last heartbeat, and how many of those we gave up. */
  private failures = 0;
  private silences = 0;
  private timer: NodeJS.Timeout | undefined = undefined;

  constructor(settings: Settings, askedMs: number, user: DialerUser) {
    this.settings = settings;
    this.timeoutMs = this.askedMs = askedMs;
    this.user = user;
    this.server = settings.servers[randomInt(settings.servers.length)] as Server;
  }

  connect(): Promise<Connection> {
    this.connecting ??= this.tryEachServer().finally(() => {
      this.connecting = undefined;
    });
    return this.connecting;
  }

  async close(waitMs: number): Promise<void> {
    this.closing.abort(new LocksClosedError());
    clearInterval(this.timer);
    const { latest, live } = this;
    const timer = setTimeout(() => latest?.end(this.closing.signal.reason), live ? waitMs : 0);
    live?.closeSession();
    this.live = undefined;
    await latest?.ended;
    clearTimeout(timer);
  }

  /** How long a server may keep us waiting. It grows, because if all are slow, hurrying only adds to their load. */
  private get patienceMs(): number {
    return Math.min(Math.max(this.timeoutMs / 5, 1_000), 3_000) * Math.min(1 + this.silences, 3);
  }

  private async tryEachServer(): Promise<Connection> {
    const { signal } = this.closing;
    const { servers } = this.settings;
    const driver = await loadZooKeeper().catch((cause: Error) => {
      throw new StoreUnavailableError(cause.message, { cause });
    });
    const pauseMs = Math.min(25 * this.failures, this.timeoutMs / 20, 1_000) * (0.5 + Math.random());
    if (pauseMs) await sleep(pauseMs, undefined, { signal });
    for (let left = servers.length; ; ) {
      signal.throwIfAborted();
      this.server = servers[(servers.indexOf(this.server) + 1) % servers.length] as Server;
      try {
        const wanted = { sessionTimeout: this.askedMs, ...this.identity };
        return await this.adopt(new Connection(driver, this.settings, this.server, wanted, this.user.changed));
      } catch (error) {
        if (error instanceof SessionExpired && this.identity) {
          this.identity = undefined;
          this.user.expired();
        } else if (--left === 0) {
          this.failures++;
          throw error;
        }
      }
    }
  }

  private async adopt(connection: Connection): Promise<Connection> {
    const sentAt = performance.now();
    this.latest = connection;
    const timer = setTimeout(() => this.giveUp(connection), this.patienceMs);
    const { timeoutMs, ...identity } = await connection.accepted.finally(() => clearTimeout(timer));
    this.closing.signal.throwIfAborted();
    this.identity = identity;
    this.timeoutMs = timeoutMs;
    this.trust.connected(sentAt, timeoutMs);
    this.live = connection;
    connection.ended.then(() => this.reconnect());
    clearInterval(this.timer);
    this.timer = setInterval(() => this.beat(), Math.min(timeoutMs / 10, LONGEST_BEAT_MS)).unref();
    this.user.connected();
    this.heartbeat(connection);
    return connection;
  }

  /** Does not wait to be needed: there may be claims to delete. */
  private async reconnect(): Promise<void> {
    this.live = undefined;
    this.failures++;
    while (!this.live && !this.closing.signal.aborted) await this.connect().catch(ignore);
  }

  private giveUp(connection: Connection): void {
    this.silences++;
    connection.end(new Error(`ZooKeeper at ${this.server.host}:${this.server.port} did not answer`));
  }

  private async beat(): Promise<void> {
    // If it was this process that stalled, the replies are read first.
    await nextTurn();
    const { live } = this;
    if (!live) return;
    if (live.isWaiting && performance.now() - live.heardAt > this.patienceMs) this.giveUp(live);
    else {
      this.user.beat();
      this.heartbeat(live);
    }
  }

  private heartbeat(connection: Connection): void {
    const sentAt = performance.now();
    this.user.heartbeat(connection).then(() => {
      if (connection !== this.live) return;
      this.failures = this.silences = 0;
      this.trust.answered(sentAt, performance.now());
    }, ignore);
  }
}
