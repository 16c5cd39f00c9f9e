import type { Script } from './script.ts';
import type { Server } from './topology.ts';

/** With this many steps in a call, client and server work at the same time, and no script holds the server for long. */
const MOST_STEPS = 64;

/** What the server said of itself, beside the answers to the steps. */
export interface Report {
  /** `performance.now()` just before the batch was sent. */
  readonly sentAt: number;
  /** Whether the driver may have sent the batch twice. */
  readonly resent: boolean;
  /** Grants and other news for this instance's own claims. */
  readonly news: string;
  /** Absent if no step needed the recovery check. */
  readonly runId: string | undefined;
  /** How much of a recovery grace is left, and why. */
  readonly pauseMs: number;
  readonly pauseCause: 'started' | 'promoted' | 'evicted' | undefined;
}

/** One step in a batch. */
export interface Pending {
  answer(value: unknown, report: Report): void;
  reject(error: unknown): void;
}

export interface BatchHost {
  /** The script's arguments before the steps. */
  header(server: Server): string[];
  /** Called before the steps are answered. If it throws, they all fail. */
  replied(server: Server, report: Report): void;
  /** Gives the error with which the steps fail. */
  failed(error: unknown): unknown;
}

type Reply = [unknown[], string, string?, number?, Report['pauseCause']?];

/** Sends all the steps that one tick asks of one server in one script call, in order. */
export class Batcher {
  private readonly server: Server;
  private readonly script: Script;
  private readonly host: BatchHost;
  private fields: unknown[] = [];
  private pending: Pending[] = [];
  private scheduled = false;
  private lastTurn: Promise<void> = Promise.resolve();

  constructor(server: Server, script: Script, host: BatchHost) {
    this.server = server;
    this.script = script;
    this.host = host;
  }

  add(
    pending: Pending,
    op: number,
    tag: string,
    name: string,
    nonce: string,
    ttl: string,
    details: object | number,
  ): void {
    this.fields.push(op, tag, name, nonce, ttl, details);
    if (this.pending.push(pending) === MOST_STEPS) this.flush();
    else if (!this.scheduled) {
      this.scheduled = true;
      // After the promise jobs of this tick, so that callers who were woken together are sent together.
      process.nextTick(this.endOfTick);
    }
  }

  private readonly endOfTick = (): void => {
    this.scheduled = false;
    if (this.pending.length > 0) this.flush();
  };

  private flush(): void {
    const { fields, pending } = this;
    this.fields = [];
    this.pending = [];
    void this.send(fields, pending);
  }

  /**
   * Large replies that arrive together are taken one at a time, with a turn of the event loop between for the driver to
   * write what followed from the last. Otherwise client and server fall into step, each idle while the other works.
   */
  private turn(): Promise<void> {
    const turn = this.lastTurn;
    this.lastTurn = turn.then(() => new Promise((resolve) => setImmediate(setImmediate, resolve)));
    return turn;
  }

  private async send(fields: unknown[], pending: Pending[]): Promise<void> {
    const { server, host } = this;
    const sentAt = performance.now();
    const connects = server.connects;
    let answers: unknown[];
    let report: Report;
    try {
      const args = host.header(server);
      args.push(JSON.stringify(fields));
      const reply = (await this.script.run(server, args)) as Reply;
      if (pending.length > MOST_STEPS / 2) await this.turn();
      answers = reply[0];
      report = {
        sentAt,
        resent: server.connects !== connects,
        news: reply[1],
        runId: reply[2],
        pauseMs: reply[3] ?? 0,
        pauseCause: reply[4],
      };
      host.replied(server, report);
    } catch (error) {
      const reason = host.failed(error);
      for (const step of pending) step.reject(reason);
      return;
    }
    for (let i = 0; i < pending.length; i++) (pending[i] as Pending).answer(answers[i], report);
  }
}
