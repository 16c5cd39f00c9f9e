import { Chain, type Linked } from '../../../chain.ts';
import type { Refusal } from './connection.ts';
import type { Op } from './driver.ts';
import type { Committed, Session } from './session.ts';

interface Part extends Linked<Part> {
  readonly ops: readonly Op[];
  readonly tokens: number;
  readonly bytes: number;
  resolve(outcome: Committed | Refusal): void;
  reject(error: unknown): void;
}

/** Few enough that client and server work at the same time, and that a heartbeat never has much ahead of it. */
const MOST_PARTS = 64;
const MOST_SENT = 4;

/** Well under the 1 MB that a server accepts by default. */
export const MOST_BYTES = 200_000;

/** An upper bound for an operation's size on the wire. */
export const bytesOf = (op: Op): number => 64 + op.path.length * 3 + (op.data?.length ?? 0);

/** Joins the transactions that different names ask for in one turn of the event loop. Each keeps its own outcome. */
export class Batcher {
  private readonly session: Session;
  private readonly waiting = new Chain<Part>();
  private sent = 0;
  private scheduled = false;

  constructor(session: Session) {
    this.session = session;
  }

  commit(ops: readonly Op[], tokens: number, bytes: number): Promise<Committed | Refusal> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ ops, tokens, bytes, resolve, reject, previous: undefined, next: undefined });
      this.schedule();
    });
  }

  private schedule(): void {
    if (this.scheduled || this.waiting.size === 0) return;
    this.scheduled = true;
    setImmediate(() => {
      this.scheduled = false;
      while (this.waiting.size > 0 && this.sent < MOST_SENT) this.send(this.take());
    });
  }

  private take(): Part[] {
    const parts: Part[] = [];
    for (let bytes = 0; this.waiting.first && parts.length < MOST_PARTS && bytes < MOST_BYTES; ) {
      const part = this.waiting.first;
      this.waiting.remove(part);
      parts.push(part);
      bytes += part.bytes + part.tokens;
    }
    return parts;
  }

  private async send(parts: Part[]): Promise<void> {
    if (parts.length === 0) return;
    this.sent++;
    try {
      const tokens = parts.reduce((sum, part) => sum + part.tokens, 0);
      const outcome = await this.session.commit(
        parts.flatMap((part) => part.ops),
        tokens,
      );
      if ('code' in outcome) this.resend(parts, outcome);
      else share(parts, outcome);
    } catch (error) {
      for (const part of parts) part.reject(error);
    }
    this.sent--;
    this.schedule();
  }

  /** A refusal names only the first operation at fault. The parts after it are split up, as more may be at fault. */
  private resend(parts: Part[], { index, code }: Refusal): void {
    let at = 0;
    for (; index >= (parts[at] as Part).ops.length; at++) index -= (parts[at] as Part).ops.length;
    parts[at]?.resolve({ index, code });
    this.send(parts.slice(0, at));
    const size = Math.ceil((parts.length - at - 1) / 4);
    for (let from = at + 1; from < parts.length; from += size) this.send(parts.slice(from, from + size));
  }
}

function share(parts: Part[], { results, token, now }: Committed): void {
  let from = 0;
  for (const part of parts) {
    part.resolve({ results: results.slice(from, from + part.ops.length), token, now });
    from += part.ops.length;
    token += part.tokens;
  }
}
