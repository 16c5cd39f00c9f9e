import { StoreUnavailableError } from '../../../errors.ts';
import { bytesOf, MOST_BYTES } from '../session/batcher.ts';
import { errorOf } from '../session/connection.ts';
import { ANY_VERSION, type Result } from '../session/driver.ts';
import { type Action, deleteParent, deleteStray, enqueue, found, publish, withdraw } from './actions.ts';
import type { Entry } from './entry.ts';
import type { Line } from './line.ts';
import { firstBelief } from './name-node.ts';

/**
 * Makes one name's nodes match its entries. It acts on what it believes, and learns from a refusal. A free name thus
 * costs one transaction to take and one to free, each shared with other names.
 */
export class LineWriter {
  /** Entries whose nodes are to be created, published or deleted, in the order asked. */
  readonly due = new Set<Entry>();
  /** Our nodes that belong to no entry, because the reply to their creation was lost. */
  strays: string[] = [];
  /** Whether a write may have been applied without our knowing. */
  inDoubt = false;
  private readonly line: Line;

  constructor(line: Line) {
    this.line = line;
  }

  get hasWork(): boolean {
    return this.inDoubt || this.due.size > 0 || this.strays.length > 0;
  }

  /** Writes at least what is due now. */
  async flush(): Promise<void> {
    const { line } = this;
    if (line.parent === 'unknown') line.parent = await firstBelief(line);
    for (let left = this.due.size + this.strays.length; left > 0; ) {
      const { actions, entries, tokens, bytes } = this.plan();
      if (actions.length === 0) return;
      const ops = actions.map((action) => action.op);
      const outcome = await line.lane.batcher.commit(ops, tokens, bytes).catch((error) => {
        if (error instanceof StoreUnavailableError) throw error;
        this.inDoubt = true;
        // It may have been applied, so that a refusal of the repeat no longer tells of a revocation.
        for (const entry of entries) entry.version = ANY_VERSION;
        this.strays = [];
        line.parent = 'shared';
        throw error;
      });
      if ('code' in outcome) {
        const { op, refused } = actions[outcome.index] as Action;
        if (!refused(outcome.code)) throw errorOf(outcome.code, op.path);
        continue;
      }
      for (const [index, action] of actions.entries())
        action.applied?.(outcome.results[index] as Result, outcome.token);
      left -= entries.length || 1;
    }
  }

  private plan(): { actions: Action[]; entries: Entry[]; tokens: number; bytes: number } {
    const { line } = this;
    const actions: Action[] = [];
    const entries: Entry[] = [];
    let tokens = 0;
    let bytes = 0;
    let leaving = 0;
    const add = (more: Action[]): void => {
      for (const action of more) bytes += bytesOf(action.op);
      actions.push(...more);
    };
    for (const node of this.strays) if (bytes < MOST_BYTES) add([deleteStray(line, node)]);
    for (const entry of this.due) {
      if (bytes >= MOST_BYTES) break;
      if (entry.state === 'new') {
        add(line.parent === 'absent' && tokens === 0 ? found(entry) : enqueue(entry, tokens));
        tokens += entry.claim.turns;
      } else if (entry.state === 'held') add([publish(entry)]);
      else if (entry.sequence) {
        add(withdraw(entry));
        leaving++;
      } else {
        line.forget(entry);
        continue;
      }
      entries.push(entry);
    }
    if (line.parent === 'private' && leaving === line.entries.size && line.lane.onLeaving.isRare)
      add([deleteParent(line)]);
    return { actions, entries, tokens, bytes };
  }
}
