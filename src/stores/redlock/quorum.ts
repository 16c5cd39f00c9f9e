import type { StoreContext } from '../../store.ts';
import { Pauses } from '../redis/pause.ts';
import type { Settings } from '../redis/settings.ts';
import type { TopologySource } from '../redis/topology.ts';
import { Node } from './node.ts';
import { Poll } from './poll.ts';
import { Op } from './protocol.ts';

const SURVEY_MS = 10_000;
const FIRST_PATIENCE_MS = 100;
/** After this long with no word of the nodes' clocks, ours may have drifted too far to propose tokens by. */
const CLOCK_LIFE_MS = 60_000;

/** The nodes of one link, and their clock as it is known here. This process's wall clock is never read. */
export class Quorum {
  readonly nodes: readonly Node[];
  readonly graceMs: number;
  readonly pauses: Pauses;
  readonly context: StoreContext;
  /** By nonce, the claims that may be invited: from their first step until they hold or are released. */
  readonly candidates = new Map<string, { invite(): void }>();
  /** Whether most nodes have said who they are and what time it is. */
  surveyed = false;
  private surveying: Promise<unknown> | undefined = undefined;
  private surveyedAt = -Infinity;
  /** The fastest node's clock less `performance.now()`, in microseconds. */
  private offsetUs = 0;
  private nextToken = 1;
  private lastTicket = 0;

  constructor(sources: readonly TopologySource[], settings: Settings, context: StoreContext) {
    const warned = new Set<string>();
    const nodes: Node[] = [];
    this.graceMs = settings.graceMs(context.ttlMs);
    for (const source of sources) {
      const own: StoreContext = {
        ...context,
        warn(code, message) {
          if (warned.size < warned.add(code).size) context.warn(code, message);
        },
        wake: (nonce) => this.candidates.get(nonce)?.invite(),
        wakeAll() {
          node.catchUp();
          context.wakeAll();
        },
      };
      const node: Node = new Node(nodes, source(this.graceMs), own, settings.prefix, this.graceMs);
      nodes.push(node);
    }
    this.nodes = nodes;
    this.pauses = new Pauses(context, this.graceMs);
    this.context = context;
  }

  /** Asks every node who it is and what time it is. All callers get one promise, so they go on in their order. */
  survey(): Promise<unknown> {
    if (this.surveying) return this.surveying;
    // The first one hears out a node that is only a little slower, so that a misfit is refused before any lock is taken.
    const poll = new Poll<number>(this.nodes, () => this.surveyed, FIRST_PATIENCE_MS);
    let offsetUs = -Infinity;
    poll.each((nowUs) => {
      offsetUs = Math.max(offsetUs, nowUs - performance.now() * 1000);
      this.offsetUs = offsetUs;
    });
    this.surveying = poll.send(Op.check, '');
    this.surveying.then(
      () => {
        this.surveying = undefined;
        this.surveyed = true;
        this.surveyedAt = performance.now();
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

  /** The first of `turns` tokens, at least `least`, that this link has not used. Most often the nodes accept it. */
  propose(now: number, turns: number, least = 0): number {
    const clock = now < this.surveyedAt + CLOCK_LIFE_MS ? this.clockUs(now) : 0;
    const token = Math.max(this.nextToken, clock, least);
    this.nextToken = token + turns;
    return token;
  }

  /** A place in the order of waiters. They rise, unless the nodes' clocks have stepped back. */
  ticket(now: number): number {
    const clock = this.clockUs(now);
    this.lastTicket = this.lastTicket > clock + 1_000_000 ? clock : Math.max(this.lastTicket + 1, clock);
    return this.lastTicket;
  }

  /** A node that forgets a vote casts no other for a recovery grace. */
  trustedUntil(sentAt: number): number {
    return this.graceMs > 0 ? sentAt + this.graceMs : Infinity;
  }

  private clockUs(now: number): number {
    return Math.floor(now * 1000 + this.offsetUs);
  }
}
