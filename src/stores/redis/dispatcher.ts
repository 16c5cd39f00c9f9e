import { UnsupportedError } from '../../errors.ts';
import type { StoreContext } from '../../store.ts';
import { Batcher, type BatchHost, type Report } from './batcher.ts';
import { Channel } from './channel.ts';
import { evictionFinding } from './diagnosis.ts';
import { Code, Op } from './protocol.ts';
import type { Script } from './script.ts';
import type { Reader, Step } from './step.ts';
import type { Server, Topology } from './topology.ts';

/** Sends each step to the primary that has its name, and accepts answers only from a server that is still the primary. */
export class Dispatcher implements BatchHost {
  readonly topology: Topology;
  /** The client's own key prefix and the store's. */
  readonly prefix: string;
  private readonly script: Script;
  private readonly context: StoreContext;
  private readonly graceMs: number;
  private readonly channel: Channel;
  private readonly batchers = new WeakMap<Server, Batcher>();
  private opening: Promise<void> | undefined = undefined;
  /** Steps that were asked for before the topology was known, in order. Undefined once it is. */
  private early: Step[] | undefined = [];
  private used = false;
  private newsLost = false;
  private evictionWarned = false;
  private readonly surveyed = new WeakSet<Server>();

  constructor(topology: Topology, script: Script, context: StoreContext, prefix: string, graceMs: number) {
    this.topology = topology;
    this.prefix = topology.keyPrefix + prefix;
    this.script = script;
    this.context = context;
    this.graceMs = graceMs;
    this.channel = new Channel(context);
    // Redis takes a key's slot from its first braces, and ours come after the prefix.
    if (topology.kind === 'cluster' && !/^[^{]*(\{[^}]+\}|$)/.test(this.prefix)) {
      throw new UnsupportedError('In a Cluster, a { in the key prefix must start a whole hash tag, as in {app}:');
    }
  }

  send<T>(read: Reader<T>, op: number, name: string, nonce = '', ttlMs = 0, details: object | number = 0): Promise<T> {
    return new Promise<T>((resolve, reject) => this.post({ op, name, nonce, ttlMs, details, read, resolve, reject }));
  }

  post(step: Step): void {
    if (step.op !== Op.check) this.used = true;
    if (!this.early) this.dispatch(step);
    else if (this.early.push(step) === 1) this.open().catch(() => {});
  }

  /** Resolves once the topology is known. */
  open(): Promise<void> {
    this.opening ??= this.topology.ready().then(
      () => {
        const early = this.early ?? [];
        this.early = undefined;
        this.topology.subscribe(this.channel.name, this.channel);
        for (const step of early) this.dispatch(step);
      },
      (error) => {
        this.opening = undefined;
        for (const step of this.early?.splice(0) ?? []) step.reject(error);
        throw error;
      },
    );
    return this.opening;
  }

  private dispatch(step: Step): void {
    const { topology } = this;
    try {
      const key = this.prefix + step.name;
      this.batcherOf(topology.locate(key)).add(step, topology.tagOf(key));
    } catch (error) {
      topology.refresh();
      step.reject(error);
    }
  }

  header(server: Server): string[] {
    const { instance, owner } = this.context;
    const listening = this.channel.listening ? '1' : '0';
    return [this.prefix, `${this.graceMs}`, this.topology.homeTag(server), instance, owner, listening];
  }

  replied(server: Server, report: Report): void {
    if (this.graceMs > 0 && report.runId !== undefined) {
      const vouchedAt = this.topology.vouchedAt(server, report.runId);
      // A deposed primary goes on answering. Its successor pauses for one grace, counted from after the last check.
      if (vouchedAt < report.sentAt - this.graceMs / 2)
        throw new Error('This Redis server is not known to be the primary');
      report.trustedUntil = Math.min(vouchedAt, report.sentAt) + this.graceMs;
    }
    // Not for the reply to `connect`, when nobody can be listening for warnings yet.
    if (this.used && !this.surveyed.has(server)) void this.survey(server);
    if (this.used) this.channel.warnIfRefused();
    if (report.news) this.channel.message(report.news, true);
    if (!this.newsLost && !report.resent) return;
    // The reply that was lost may have carried grants.
    this.newsLost = false;
    this.context.wakeAll();
  }

  answer(step: Step, value: unknown, report: Report): void {
    try {
      if (value === Code.again) this.dispatch(step);
      else if (value !== Code.moved) step.resolve(step.read(value, report));
      else {
        this.topology.refresh();
        throw new Error('The Cluster slot of this name is being moved');
      }
    } catch (error) {
      step.reject(error);
    }
  }

  failed(cause: unknown): unknown {
    this.newsLost = true;
    this.topology.refresh();
    if (this.topology.kind === 'cluster' || !/non local key|same slot|CROSSSLOT/.test(String(cause))) return cause;
    return new UnsupportedError('This server is a Cluster node: use a redis+cluster:// URL or a Cluster client', {
      cause,
    });
  }

  private batcherOf(server: Server): Batcher {
    let batcher = this.batchers.get(server);
    if (!batcher) {
      batcher = new Batcher(server, this.script, this);
      this.batchers.set(server, batcher);
    }
    return batcher;
  }

  /** Warns once of a policy that evicts. */
  private async survey(server: Server): Promise<void> {
    this.surveyed.add(server);
    const finding = await evictionFinding(server).catch(() => undefined);
    if (!finding?.remedy || this.evictionWarned) return;
    this.evictionWarned = true;
    this.context.warn('EVICTION_POLICY', `${finding.detail}. ${finding.remedy}`);
  }
}
