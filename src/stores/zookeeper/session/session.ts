import { EventEmitter } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ownPath } from '../layout.ts';
import type { Settings } from '../settings.ts';
import { errorOf, type Node, type Refusal } from './connection.ts';
import { firstToken, reserve } from './counter.ts';
import { Dialer, type DialerUser } from './dialer.ts';
import { create, NO_NODE, NODE_EXISTS, type Op, type Result, type Stat, timeOf } from './driver.ts';

export interface SessionUser extends Omit<DialerUser, 'heartbeat'> {
  /** Whether anything depends on `trustedUntil`. */
  isInUse(): boolean;
}

export interface Committed {
  readonly results: Result[];
  /** The first of the tokens reserved. */
  readonly token: number;
  /** ZooKeeper's clock. */
  readonly now: number;
}

/** Reads and writes on one session. Each write also reserves tokens, and renews the trust in the session. */
export class Session {
  readonly settings: Settings;
  /** Emits each path on which a watch fires. */
  readonly changes = new EventEmitter().setMaxListeners(0);
  private readonly dialer: Dialer;
  private readonly counter: string;
  private lastSync: Promise<unknown> = Promise.resolve();
  private nextSync: Promise<number> | undefined = undefined;

  constructor(settings: Settings, askedMs: number, user: SessionUser) {
    this.settings = settings;
    this.counter = ownPath(settings.root, 'tokens');
    this.dialer = new Dialer(settings, askedMs, {
      connected: () => user.connected(),
      expired: () => user.expired(),
      beat: () => user.beat(),
      changed: (path) => {
        user.changed(path);
        this.changes.emit(path);
      },
      // An idle session only reads, which spares the servers' disks.
      heartbeat: (connection) => (user.isInUse() ? this.sync() : connection.data(this.counter)),
    });
  }

  get timeoutMs(): number {
    return this.dialer.timeoutMs;
  }

  get trustedUntil(): number {
    return this.dialer.trust.until;
  }

  /** Undefined if there is a connection already. */
  reachable(): Promise<unknown> | undefined {
    return this.dialer.live ? undefined : this.dialer.connect();
  }

  async data(path: string, watch = false): Promise<Node | undefined> {
    return (this.dialer.live ?? (await this.dialer.connect())).data(path, watch);
  }

  async children(path: string, watch = false): Promise<string[] | undefined> {
    return (this.dialer.live ?? (await this.dialer.connect())).children(path, watch);
  }

  /** Runs one transaction, which also reserves `tokens` tokens (at least one) and so is a heartbeat. */
  async commit(ops: readonly Op[], tokens = 1): Promise<Committed | Refusal> {
    const connection = this.dialer.live ?? (await this.dialer.connect());
    const head = reserve(this.counter, tokens || 1);
    for (;;) {
      const sentAt = performance.now();
      const outcome = await connection.transact(head.concat(ops));
      if (Array.isArray(outcome)) {
        const stat = outcome[0]?.stat as Stat;
        // The upper half of a transaction's id counts elections, of which a server on its own has none.
        this.dialer.trust.wrote(sentAt, performance.now(), stat.mzxid.readUInt32BE(0) === 0);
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
      this.lastSync = committed.catch(() => {});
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
    const outcome = await (this.dialer.live ?? (await this.dialer.connect())).transact([create(path)]);
    if ('code' in outcome && outcome.code !== NODE_EXISTS) throw errorOf(outcome.code, path);
  }

  close(waitMs: number): Promise<void> {
    return this.dialer.close(waitMs);
  }
}
