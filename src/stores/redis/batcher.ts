import { setImmediate } from 'node:timers';
import { RUN_FIELDS } from './lua/batch.ts';
import type { Script } from './script.ts';
import type { Step } from './step.ts';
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
  /** The `performance.now()` until which the server that answered can be relied on. The host sets it. */
  trustedUntil: number;
}

export interface BatchHost {
  /** The script's arguments before the steps. */
  header(server: Server): string[];
  /** Called before the steps are answered. If it throws, they all fail. */
  replied(server: Server, report: Report): void;
  answer(step: Step, value: unknown, report: Report): void;
  /** Gives the error with which the steps fail. */
  failed(error: unknown): unknown;
}

type Reply = [unknown[], string, string?, number?, Report['pauseCause']?];

function encode(steps: readonly Step[], tags: readonly string[]): string {
  const runs: unknown[] = [];
  let run: Step | undefined;
  for (const [index, step] of steps.entries()) {
    if (run?.op === step.op && run.ttlMs === step.ttlMs && run.details === step.details) {
      runs[runs.length - RUN_FIELDS + 1] = index + 1;
    } else {
      run = step;
      runs.push(step.op, index + 1, `${step.ttlMs}`, step.details);
    }
  }
  return JSON.stringify([runs, steps.map((step) => step.name), steps.map((step) => step.nonce), tags]);
}

/** Sends all the steps that one turn of the event loop asks of one server in one script call, in order. */
export class Batcher {
  private readonly server: Server;
  private readonly script: Script;
  private readonly host: BatchHost;
  private steps: Step[] = [];
  private tags: string[] = [];
  private scheduled = false;
  private lastTurn: Promise<void> = Promise.resolve();

  constructor(server: Server, script: Script, host: BatchHost) {
    this.server = server;
    this.script = script;
    this.host = host;
  }

  /** `tag` is the hash tag of the step's slot, or '' outside a Cluster. */
  add(step: Step, tag: string): void {
    if (tag) this.tags.push(tag);
    if (this.steps.push(step) === MOST_STEPS) this.flush();
    else if (!this.scheduled) {
      this.scheduled = true;
      // Once all that has arrived is read, so that callers woken by a reply and by a pushed grant are sent together.
      setImmediate(this.endOfTurn);
    }
  }

  private readonly endOfTurn = (): void => {
    this.scheduled = false;
    if (this.steps.length > 0) this.flush();
  };

  private flush(): void {
    const { steps, tags } = this;
    this.steps = [];
    this.tags = [];
    void this.send(steps, tags);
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

  private async send(steps: Step[], tags: string[]): Promise<void> {
    const { server, host } = this;
    const sentAt = performance.now();
    const connects = server.connects;
    let answers: unknown[];
    let report: Report;
    try {
      const args = host.header(server);
      args.push(encode(steps, tags));
      const reply = (await this.script.run(server, args)) as Reply;
      if (steps.length > MOST_STEPS / 2) await this.turn();
      answers = reply[0];
      report = {
        sentAt,
        resent: server.connects !== connects,
        news: reply[1],
        runId: reply[2],
        pauseMs: reply[3] ?? 0,
        pauseCause: reply[4],
        trustedUntil: Infinity,
      };
      host.replied(server, report);
    } catch (error) {
      const reason = host.failed(error);
      for (const step of steps) step.reject(reason);
      return;
    }
    for (let i = 0; i < steps.length; i++) host.answer(steps[i] as Step, answers[i], report);
  }
}
