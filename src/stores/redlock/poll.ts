import { isFinal } from '../../errors.ts';
import type { Node } from './node.ts';
import type { Asker } from './node-step.ts';

/** Whether a poll that most nodes have answered has an outcome that no other answer could change. */
export type Decided<T> = (poll: Poll<T>) => boolean;

const STALLED_MS = 2_000;

/**
 * One question put to all nodes at once. It ends as soon as it is decided. Once most nodes have answered it waits for
 * the others only as long as they usually take, and it fails as soon as most cannot answer.
 */
export class Poll<T> implements Asker {
  /** By node. Undefined where a node has failed or has yet to answer. */
  readonly answers: (T | undefined)[];
  readonly majority: number;
  readonly ended: Promise<this>;
  answered = 0;
  private readonly nodes: readonly Node[];
  private readonly decided: Decided<T>;
  private readonly leastPatienceMs: number;
  private errors: Map<Node, unknown> | undefined = undefined;
  private settle: ((outcome: this | Promise<never>) => void) | undefined = undefined;
  private timer: NodeJS.Timeout | undefined = undefined;
  private stalled: NodeJS.Timeout | undefined = undefined;
  private listener: ((answer: T, node: Node) => void) | undefined = undefined;

  constructor(nodes: readonly Node[], decided: Decided<T>, leastPatienceMs = 0) {
    this.nodes = nodes;
    this.answers = nodes.map(() => undefined);
    this.decided = decided;
    this.leastPatienceMs = leastPatienceMs;
    this.majority = (nodes.length >> 1) + 1;
    this.ended = new Promise((resolve) => {
      this.settle = resolve;
    });
  }

  /** Sends one step to every node. */
  send(op: number, name: string, nonce = '', ttlMs = 0, details: object | 0 = 0): Promise<this> {
    for (const node of this.nodes) node.send(this, op, name, nonce, ttlMs, details);
    return this.ended;
  }

  /** Asks each node something that takes more than one step. */
  ask(question: (node: Node) => Promise<T>): Promise<this> {
    for (const node of this.nodes) {
      question(node).then(
        (answer) => this.answer(answer, node),
        (error) => this.fail(error, node),
      );
    }
    return this.ended;
  }

  /** The answers so far, in the order of the nodes. */
  get given(): T[] {
    return this.answers.filter((answer) => answer !== undefined);
  }

  count(wanted: T): number {
    let count = 0;
    for (const answer of this.answers) if (answer === wanted) count++;
    return count;
  }

  /** Whether that many nodes are enough to keep the others from being a majority. */
  blocks(count: number): boolean {
    return count > this.nodes.length - this.majority;
  }

  /** Calls `listener` with the answers so far, and with those that are still to come. */
  each(listener: (answer: T, node: Node) => void): void {
    this.listener = listener;
    for (const node of this.nodes) {
      const answer = this.answers[node.index];
      if (answer !== undefined) listener(answer, node);
    }
  }

  errorOf(node: Node): unknown {
    return this.errors?.get(node);
  }

  answer(answer: T, node: Node): void {
    this.answers[node.index] = answer;
    this.answered++;
    this.listener?.(answer, node);
    this.review();
  }

  fail(error: unknown, node: Node): void {
    this.errors = (this.errors ?? new Map()).set(node, node.misfit ?? error);
    if (!this.settle) return;
    if (this.blocks(this.errors.size)) this.giveUp();
    else this.review();
    // The node that failed may be back long before a silent one answers, and only a new poll would ask it.
    if (!this.blocks(this.errors.size) && this.answered < this.majority)
      this.stalled ??= setTimeout(() => this.giveUp(), STALLED_MS).unref();
  }

  private review(): void {
    if (!this.settle || this.answered < this.majority) return;
    if (this.answered + (this.errors?.size ?? 0) === this.nodes.length || this.decided(this)) this.end(this);
    else if (!this.timer) this.linger();
  }

  private linger(): void {
    const now = performance.now();
    let patienceMs = this.leastPatienceMs;
    for (const node of this.nodes) {
      const awaited = this.answers[node.index] === undefined && !this.errors?.has(node);
      if (awaited) patienceMs = Math.max(patienceMs, node.patienceMs(now));
    }
    // If this process stalled, the timer comes before replies that have arrived and are yet to be read.
    this.timer = setTimeout(() => setImmediate(() => this.end(this)), patienceMs);
  }

  private end(outcome: this | Promise<never>): void {
    clearTimeout(this.timer);
    clearTimeout(this.stalled);
    this.settle?.(outcome);
    this.settle = undefined;
  }

  private giveUp(): void {
    this.end(this.answered < this.majority ? Promise.reject(this.outage([...(this.errors?.values() ?? [])])) : this);
  }

  /** Final only if the nodes that refused for good are themselves too many to do without. */
  private outage(errors: unknown[]): unknown {
    const passing = errors.find((error) => !isFinal(error));
    if (!passing && this.blocks(errors.length)) return errors[0];
    const cause = (passing ?? errors[0]) as NodeJS.ErrnoException;
    const count = `${errors.length} of ${this.nodes.length} Redlock nodes failed`;
    return new Error(`${count}: ${cause.message || cause.code}`, { cause });
  }
}
