import type { Answer } from '../../store.ts';
import type { Node } from './node.ts';
import { Poll } from './poll.ts';
import { Op } from './protocol.ts';
import type { Tenure } from './tenure.ts';

/** A full batch of such steps must not hold a node for long. */
const MOST_IN_STEP = 8;

/** Each node answers with a bit for each vote that it has extended. */
function keptByMost(poll: Poll<number>, index: number): boolean {
  let count = 0;
  for (const bits of poll.answers) count += ((bits ?? 0) >> index) & 1;
  return count >= poll.majority;
}

/**
 * Renews plain votes several to a step, since a poll for each would be most of the work of a process that holds many.
 * That step only extends votes that are there, so it may be overtaken by a release. Whatever it misses is renewed alone.
 */
export class Renewals {
  private readonly nodes: readonly Node[];
  private tenures: Tenure[] = [];
  private resolvers: ((answer: Answer | Promise<Answer>) => void)[] = [];
  private ttlMs = 0;
  private askedAt = 0;

  constructor(nodes: readonly Node[]) {
    this.nodes = nodes;
  }

  add(tenure: Tenure, ttlMs: number, now: number): Promise<Answer> {
    if (this.tenures.length === MOST_IN_STEP || ttlMs !== this.ttlMs) this.send();
    if (this.tenures.push(tenure) === 1) queueMicrotask(this.send);
    this.ttlMs = ttlMs;
    this.askedAt = now;
    return new Promise(this.expect);
  }

  private readonly expect = (resolve: (answer: Answer | Promise<Answer>) => void): void => {
    this.resolvers.push(resolve);
  };

  private readonly send = (): void => {
    const { tenures, resolvers, askedAt } = this;
    if (tenures.length === 0) return;
    this.tenures = [];
    this.resolvers = [];
    const votes = [tenures.map((tenure) => tenure.name), tenures.map((tenure) => tenure.stamp)];
    const keptAll = (poll: Poll<number>): boolean => tenures.every((_, i) => keptByMost(poll, i));
    new Poll(this.nodes, keptAll).send(Op.keepPlain, '', '', this.ttlMs, votes).then(
      (poll) => {
        const kept = tenures.map((tenure, i) => keptByMost(poll, i) && tenure);
        for (const [i, tenure] of tenures.entries())
          resolvers[i]?.(kept[i] ? tenure.answer(askedAt) : tenure.renew(askedAt));
        poll.each((bits, node) => {
          for (const [i, tenure] of kept.entries()) if (tenure && !(bits & (1 << i))) tenure.putBack(node);
        });
      },
      (error) => {
        for (const resolve of resolvers) resolve(Promise.reject(error));
      },
    );
  };
}
