import { randomInt } from 'node:crypto';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { LocksClosedError, StoreUnavailableError } from '../../errors.ts';
import { Connection, errorOf, type Identity, type Node, type Refusal, SessionExpired } from './connection.ts';
import { firstToken, reserve } from './counter.ts';
import {
  create,
  loadZooKeeper,
  NO_NODE,
  NODE_EXISTS,
  type Op,
  type Result,
  type Stat,
  timeOf,
  type Watcher,
} from './driver.ts';
import { ownPath } from './layout.ts';
import type { Server, Settings } from './settings.ts';
import { Trust } from './trust.ts';

export interface SessionUser {
  /** Whether anything depends on `trustedUntil`. */
  isInUse(): boolean;
  /** There is a new connection, which has no watches. */
  connected(): void;
  /** The session's nodes are gone. A new session takes its place. */
  expired(): void;
  beat(): void;
}

export interface Committed {
  readonly results: Result[];
  /** The first of the tokens reserved. */
  readonly token: number;
  /** ZooKeeper's clock. */
  readonly now: number;
}

const LONGEST_BEAT_MS = 10_000;
const ignore = (): void => {};

/** Keeps a session alive across connections, and starts another when it expires. Connects at its first use. */
export class Session {
  readonly settings: Settings;
  /** What the server granted and, until then, what was asked for. */
  timeoutMs: number;
  /** The server last tried. */
  server: Server;
  private readonly askedMs: number;
  private readonly user: SessionUser;
  private readonly counter: string;
  private readonly trust = new Trust();
  private readonly closing = new AbortController();
  private identity: Identity | undefined = undefined;
  /** The latest connection, and the same once it can be used. */
  private latest: Connection | undefined = undefined;
  private live: Connection | undefined = undefined;
  private connecting: Promise<Connection> | undefined = undefined;
  /** Connections that failed since the last heartbeat, and how many of those we gave up. */
  private failures = 0;
  private silences = 0;
  private timer: NodeJS.Timeout | undefined = undefined;
  private lastSync: Promise<unknown> = Promise.resolve();
  private nextSync: Promise<number> | undefined = undefined;

  constructor(settings: Settings, askedMs: number, user: SessionUser) {
    this.settings = settings;
    this.timeoutMs = this.askedMs = askedMs;
    this.user = user;
    this.counter = ownPath(settings.root, 'tokens');
    this.server = settings.servers[randomInt(settings.servers.length)] as Server;
  }

  get trustedUntil(): number {
    return this.trust.until;
  }

  /** Undefined if there is a connection already. */
  reachable(): Promise<unknown> | undefined {
    return this.live ? undefined : this.connect();
  }

  async data(path: string, watcher?: Watcher): Promise<Node | undefined> {
    return (this.live ?? (await this.connect())).data(path, watcher);
  }

  async children(path: string, watcher?: Watcher): Promise<string[] | undefined> {
    return (this.live ?? (await this.connect())).children(path, watcher);
  }

  /** Runs one transaction, which also reserves `tokens` tokens (at least one) and so is a heartbeat. */
  async commit(ops: readonly Op[], tokens = 1): Promise<Committed | Refusal> {
    const connection = this.live ?? (await this.connect());
    const head = reserve(this.counter, tokens || 1);
    for (;;) {
      const sentAt = performance.now();
      const outcome = await connection.transact(head.concat(ops));
      if (Array.isArray(outcome)) {
        const stat = outcome[0]?.stat as Stat;
        // The upper half of a transaction's id counts elections, of which a server on its own has none.
        this.trust.wrote(sentAt, performance.now(), stat.mzxid.readUInt32BE(0) === 0);
        return { results: outcome.slice(head.length), token: firstToken(this.counter, stat), now: timeOf(stat.mtime) };
      }
      if (outcome.index >= head.length) return { index: outcome.index - head.length, code: outcome.code };
      if (outcome.code !== NO_NODE) throw errorOf(outcome.code, this.counter);
      await this.makePath(this.counter);
    }
  }

  /** Like `commit`, but says only whether it was applied. A refusal with a code outside `expected` is thrown. */
  async attempt(ops: readonly Op[], ...expected: number[]): Promise<boolean> {
    const outcome = await this.commit(ops);
    if (!('code' in outcome)) return true;
    if (expected.includes(outcome.code)) return false;
    throw errorOf(outcome.code, (ops[outcome.index] as Op).path);
  }

  /**
   * Resolves to ZooKeeper's clock, after a write that is sent after this call and shared with other callers. By then
   * our server has all earlier changes, and their watches have fired.
   */
  sync(): Promise<number> {
    this.nextSync ??= this.lastSync.then(async () => {
      await nextTurn();
      this.nextSync = undefined;
      const committed = this.commit([]);
      this.lastSync = committed.catch(ignore);
      return ((await committed) as Committed).now;
    });
    return this.nextSync;
  }

  /** Creates a persistent node and its missing ancestors. */
  async makePath(path: string): Promise<void> {
    // ZooKeeper checks the right to create before it looks whether the node is there.
    if (await this.children(path)) return;
    const parent = path.slice(0, path.lastIndexOf('/'));
    if (parent) await this.makePath(parent);
    const outcome = await (this.live ?? (await this.connect())).transact([create(path)]);
    if ('code' in outcome && outcome.code !== NODE_EXISTS) throw errorOf(outcome.code, path);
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

  private connect(): Promise<Connection> {
    this.connecting ??= this.tryEachServer().finally(() => {
      this.connecting = undefined;
    });
    return this.connecting;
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
        return await this.adopt(new Connection(driver, this.settings, this.server, this.askedMs, this.identity));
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

  /** An idle session only reads, which spares the servers' disks. */
  private heartbeat(connection: Connection): void {
    const sentAt = performance.now();
    (this.user.isInUse() ? this.sync() : connection.data(this.counter)).then(() => {
      if (connection !== this.live) return;
      this.failures = this.silences = 0;
      this.trust.answered(sentAt, performance.now());
    }, ignore);
  }
}
