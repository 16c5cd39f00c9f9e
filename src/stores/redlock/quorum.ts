import type { Claim, StoreContext } from '../../store.ts';
import { Pauses } from '../redis/pause.ts';
import type { Settings } from '../redis/settings.ts';
import type { TopologySource } from '../redis/topology.ts';
import { Clock } from './clock.ts';
import { Node } from './node.ts';
import { Poll } from './poll.ts';
import { Op } from './protocol.ts';
import { Renewals } from './renewals.ts';

const SURVEY_MS = 10_000;
const FIRST_PATIENCE_MS = 100;
/** A proposal that is turned down may come from a poor reading of the clock, so another is taken this soon. */
const RESURVEY_MS = 100;
/** In unanswered steps. */
const BUSY_STEPS = 256;
const SWAMPED_STEPS = 4096;

/** The nodes of one link, and what it must know of them before it asks for votes. */
export class Quorum {
  readonly nodes: readonly Node[];
  readonly graceMs: number;
  readonly pauses: Pauses;
  readonly renewals: Renewals;
  readonly context: StoreContext;
  readonly clock = new Clock();
  /** Whether most nodes have said who they are and what time it is. */
  surveyed = false;
  private surveying: Promise<unknown> | undefined = undefined;
  private surveyedAt = -Infinity;

  constructor(
    sources: readonly TopologySource[],
    settings: Settings,
    context: StoreContext,
    news: Pick<StoreContext, 'wake' | 'wakeAll'>,
  ) {
    const warned = new Set<string>();
    const nodes: Node[] = [];
    this.graceMs = settings.graceMs(context.ttlMs);
    for (const source of sources) {
      const own: StoreContext = {
        ...context,
        warn(code, message) {
          if (warned.size < warned.add(code).size) context.warn(code, message);
        },
        wake: news.wake,
        wakeAll() {
          node.catchUp();
          news.wakeAll();
        },
      };
      const node: Node = new Node(nodes, source(this.graceMs), own, settings.prefix, this.graceMs);
      nodes.push(node);
    }
    this.nodes = nodes;
    this.renewals = new Renewals(nodes);
    this.pauses = new Pauses(context, this.graceMs);
    this.context = context;
  }

  /** Asks every node who it is and what time it is. All callers get one promise, so they go on in their order. */
  survey(): Promise<unknown> {
    if (this.surveying) return this.surveying;
    // The first one hears out a node that is only a little slower, so that a misfit is refused before any lock is taken.
    const poll = new Poll<number>(this.nodes, () => this.surveyed, FIRST_PATIENCE_MS);
    this.surveying = poll.send(Op.check, '');
    this.surveying.then(
      () => {
        this.surveying = undefined;
        this.surveyed = true;
        this.surveyedAt = performance.now();
        this.clock.read(poll.given, this.surveyedAt);
      },
      () => {
        this.surveying = undefined;
      },
    );
    return this.surveying;
  }

  /** Throws if a node is a replica or is listed twice, and keeps what is known of the nodes fresh. */
  vet(now: number): void {
    let misfit: Error | undefined;
    for (const node of this.nodes) misfit ??= node.misfit;
    if (misfit || now > this.surveyedAt + SURVEY_MS) void this.survey();
    if (misfit) throw misfit;
  }

  missed(now: number): void {
    if (now > this.surveyedAt + RESURVEY_MS) void this.survey();
  }

  /**
   * How long a waiter's check-in should be put off: until it is due at `retryAt` if the nodes are busy, and beyond that if
   * they are swamped. A place that lapses meanwhile is taken again, with the same ticket.
   */
  checkInDelayMs({ queueMs }: Claim, retryAt: number, now: number): number {
    const early = retryAt - now > queueMs / 6;
    const most = early ? BUSY_STEPS : SWAMPED_STEPS;
    let behind = 0;
    for (const node of this.nodes) if (node.isBehind(most, now - queueMs / 3)) behind++;
    if (2 * behind < this.nodes.length) return 0;
    return early ? retryAt - now : queueMs / 20;
  }

  /** A node that forgets a vote casts no other for a recovery grace. */
  trustedUntil(sentAt: number): number {
    return this.graceMs > 0 ? sentAt + this.graceMs : Infinity;
  }
}
