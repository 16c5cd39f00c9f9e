import { UnsupportedError } from '../../errors.ts';
import type { StoreContext } from '../../store.ts';
import type { Report } from '../redis/batcher.ts';
import { Dispatcher } from '../redis/dispatcher.ts';
import type { Reader, Step } from '../redis/step.ts';
import type { Topology } from '../redis/topology.ts';
import { VOTE_SCRIPT } from './lua/vote-script.ts';
import { type Asker, NodeStep } from './node-step.ts';
import { Op } from './protocol.ts';

/** How much longer than usual a node may take when its answer could change an outcome. */
const PATIENCE_MS = 50;
const LONGEST_PATIENCE_MS = 500;
/** Round trips that differ by this much are alike. */
const JITTER_MS = 2;
/** A silent node is sent no more than this many steps, since a borrowed client would keep them all. */
const MOST_UNANSWERED = 2048;
const MOST_OWED = 4096;

/** One of the independent servers: which server it really is, how it has been answering, and what it has missed. */
export class Node {
  readonly index: number;
  readonly steps: Dispatcher;
  /** Of the last reply. */
  report: Report | undefined = undefined;
  /** Why it must not be among the nodes: it is another node's server, or has been a replica from the start. */
  misfit: UnsupportedError | undefined = undefined;
  private readonly all: readonly Node[];
  private runId: string | undefined = undefined;
  private introducing = false;
  private roundTripMs = 0;
  private unanswered = 0;
  /** Since when it has owed an answer. */
  private silentSince = Infinity;
  /** Releases that may not have reached it. Each would leave a vote standing until it lapsed. */
  private owed: [name: string, nonce: string][] = [];

  constructor(all: readonly Node[], topology: Topology, context: StoreContext, prefix: string, graceMs: number) {
    if (topology.kind !== 'server') {
      throw new TypeError('clients must each be of one independent server. For Sentinel or a Cluster, use redisStore');
    }
    this.index = all.length;
    this.all = all;
    this.steps = new Dispatcher(topology, VOTE_SCRIPT, context, prefix, graceMs);
  }

  get label(): string {
    return `Redlock node ${this.index + 1} of ${this.all.length}`;
  }

  /** `asker` may be told of a failure before this returns. */
  send(asker: Asker | undefined, op: number, name: string, nonce = '', ttlMs = 0, details: object | 0 = 0): void {
    if (this.runId === undefined && op !== Op.check) this.introduce();
    if (this.silentSince === Infinity) this.silentSince = performance.now();
    const step = new NodeStep(
      this,
      asker,
      op === Op.check ? this.readCheck : this.read,
      op,
      name,
      nonce,
      ttlMs,
      details,
    );
    if (++this.unanswered > MOST_UNANSWERED && this.lags()) step.reject(new Error(`${this.label} is not answering`));
    else this.steps.post(step);
  }

  failed({ op, name, nonce }: Step, error: unknown): void {
    this.unanswered--;
    if ((op === Op.release || op === Op.releaseBare) && this.owed.length < MOST_OWED) this.owed.push([name, nonce]);
    if (this.runId === undefined && /READONLY/.test((error as Error)?.message)) {
      this.misfit = new UnsupportedError(`${this.label} is a replica. Redlock needs independent primaries`);
    }
  }

  /** How much longer its answer is worth waiting for. A node that is frozen uses this up once, and not for each step. */
  patienceMs(now: number): number {
    return Math.min(this.silentSince, now) + Math.min(PATIENCE_MS + 2 * this.roundTripMs, LONGEST_PATIENCE_MS) - now;
  }

  /** Whether it is likely to answer before the others, who took `roundTripMs`, could answer a second question. */
  isPrompt(now: number, roundTripMs: number): boolean {
    return this.roundTripMs < 2 * roundTripMs + JITTER_MS && this.patienceMs(now) > 0;
  }

  /** Whether it has more than `most` steps to answer. One that has been silent since before `time` is not busy, but gone. */
  isBehind(most: number, time: number): boolean {
    return this.unanswered > most && this.silentSince > time;
  }

  /** Sends the releases that it missed. */
  catchUp(): void {
    for (const [name, nonce] of this.owed.splice(0)) this.send(undefined, Op.release, name, nonce);
  }

  /** Whether it has long been silent, and most nodes have answered since. If not, it may be this process that stalled. */
  private lags(): boolean {
    const since = this.silentSince;
    let ahead = 0;
    for (const { report } of this.all) if (report && report.sentAt > since) ahead++;
    return 2 * ahead > this.all.length && performance.now() > since + LONGEST_PATIENCE_MS;
  }

  /** No answer counts until the node has said who it is, so that question goes ahead of its other steps. */
  private introduce(): void {
    if (this.introducing) return;
    this.introducing = true;
    const done = (): void => {
      this.introducing = false;
    };
    this.send({ answer: done, fail: done }, Op.check, '');
  }

  private readonly readCheck: Reader<unknown> = (value, report) => {
    this.identify(report.runId as string);
    return this.read(value, report);
  };

  private readonly read: Reader<unknown> = (value, report) => {
    if (report !== this.report) {
      if (this.runId !== undefined && report.runId) this.identify(report.runId);
      if (this.runId === undefined) throw this.misfit ?? new Error(`${this.label} has not said which server it is`);
      this.report = report;
      this.silentSince = performance.now();
      this.roundTripMs = this.silentSince - report.sentAt;
      if (this.owed.length > 0) this.catchUp();
    }
    if (--this.unanswered === 0) this.silentSince = Infinity;
    return value;
  };

  /** One server under two addresses would have two votes. The second address to reach it gets none. */
  private identify(runId: string): void {
    const twin = this.all.find((node) => node !== this && node.runId === runId);
    this.runId = twin ? undefined : runId;
    this.misfit =
      twin && new UnsupportedError(`${this.label} is the same server as node ${twin.index + 1}. List each only once`);
  }
}
