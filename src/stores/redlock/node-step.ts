import type { Reader, Step } from '../redis/step.ts';
import type { Node } from './node.ts';

/** Whoever wants to know what came of a step. */
export interface Asker {
  answer(value: unknown, node: Node): void;
  fail(error: unknown, node: Node): void;
}

/** One step on one node. It has no promise of its own, as that would cost each lock cycle two for every node. */
export class NodeStep implements Step {
  readonly read: Reader<unknown>;
  readonly op: number;
  readonly name: string;
  readonly nonce: string;
  readonly ttlMs: number;
  readonly details: object | 0;
  private readonly node: Node;
  private readonly asker: Asker | undefined;

  constructor(
    node: Node,
    asker: Asker | undefined,
    read: Reader<unknown>,
    op: number,
    name: string,
    nonce: string,
    ttlMs: number,
    details: object | 0,
  ) {
    this.node = node;
    this.asker = asker;
    this.read = read;
    this.op = op;
    this.name = name;
    this.nonce = nonce;
    this.ttlMs = ttlMs;
    this.details = details;
  }

  resolve(value: unknown): void {
    this.asker?.answer(value, this.node);
  }

  reject(error: unknown): void {
    this.node.failed(this, error);
    this.asker?.fail(error, this.node);
  }
}
