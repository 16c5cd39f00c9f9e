import { StoreUnavailableError } from '../../errors.ts';
import { bytesOf, MOST_BYTES } from './batcher.ts';
import { errorOf } from './connection.ts';
import {
  ANY_VERSION,
  BAD_VERSION,
  create,
  EPHEMERAL,
  EPHEMERAL_SEQUENTIAL,
  NO_DATA,
  NO_NODE,
  NODE_EXISTS,
  type Op,
  type Result,
  remove,
  setData,
} from './driver.ts';
import type { Entry } from './entry.ts';
import { type ClaimData, encodeData, firstNode, MADE_HERE, queuedPrefix, twinPrefix } from './layout.ts';
import type { Line } from './line.ts';

/** A sequence number is a signed 32-bit count of the children that the name's node has ever had. */
const LAST_SEQUENCE = 2 ** 31 - 1_000_000;

interface Action {
  readonly op: Op;
  /** Puts right the belief that made the operation fail, and says whether it could. */
  refused(code: number): boolean;
  applied?(result: Result, firstToken: number): void;
}

/**
 * Makes one name's nodes match its entries. It does not read first: it acts on what it believes, and learns from a
 * refusal. A free name thus costs one transaction to take and one to free, each shared with other names.
 */
export class LineWriter {
  /** Entries whose nodes are to be created, published or deleted, in the order asked. */
  readonly due = new Set<Entry>();
  /** Our nodes that belong to no entry, because the reply to their creation was lost. */
  strays: string[] = [];
  /** What the name's node is believed to be. `private`: made by us, and used by nobody else. */
  parent: 'absent' | 'private' | 'shared' = 'absent';
  private readonly line: Line;

  constructor(line: Line) {
    this.line = line;
  }

  /** Writes at least what is due now. */
  async flush(): Promise<void> {
    for (let left = this.due.size + this.strays.length; left > 0; ) {
      const { actions, entries, tokens, bytes } = this.plan();
      if (actions.length === 0) return;
      const ops = actions.map((action) => action.op);
      const outcome = await this.line.lane.batcher.commit(ops, tokens, bytes).catch((error) => {
        if (error instanceof StoreUnavailableError) throw error;
        this.line.inDoubt = true;
        // It may have been applied, so that a refusal of the repeat no longer tells of a revocation.
        for (const entry of entries) entry.version = ANY_VERSION;
        this.strays = [];
        this.parent = 'shared';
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
    const actions: Action[] = [];
    const entries: Entry[] = [];
    let tokens = 0;
    let bytes = 0;
    let leaving = 0;
    const add = (more: Action[]): void => {
      for (const action of more) bytes += bytesOf(action.op);
      actions.push(...more);
    };
    for (const node of this.strays) if (bytes < MOST_BYTES) add([this.deleteStray(node)]);
    for (const entry of this.due) {
      if (bytes >= MOST_BYTES) break;
      if (entry.state === 'new') {
        add(this.parent === 'absent' && tokens === 0 ? this.found(entry) : this.enqueue(entry, tokens));
        tokens += entry.claim.turns;
      } else if (entry.state === 'held') add([this.publish(entry)]);
      else if (entry.node) {
        add(this.delete(entry));
        leaving++;
      } else {
        this.line.forget(entry);
        continue;
      }
      entries.push(entry);
    }
    if (this.parent === 'private' && leaving === this.line.entries.size) add([this.deleteParent()]);
    return { actions, entries, tokens, bytes };
  }

  private dataOf({ claim: { nonce, id, meta }, token }: Entry): Buffer {
    const { owner } = this.line.lane.context;
    return encodeData({ v: 1, nonce, owner, id, meta, token: token || undefined } satisfies ClaimData);
  }

  private believe(parent: LineWriter['parent']): true {
    this.parent = parent;
    return true;
  }

  private created(entry: Entry, node: string, token: number): void {
    entry.node = node;
    entry.token = token;
    entry.version = 0;
    // One that was released meanwhile stays due.
    if (entry.state !== 'new') return;
    entry.state = 'queued';
    this.due.delete(entry);
  }

  /** The claim that is made together with the name's node has nobody ahead of it. */
  private found(entry: Entry): Action[] {
    const { line } = this;
    const node = firstNode(entry.tag, entry.claim);
    return [
      { op: create(line.path, MADE_HERE), refused: (code) => code === NODE_EXISTS && this.believe('shared') },
      {
        op: create(`${line.path}/${node}`, this.dataOf(entry), EPHEMERAL),
        refused: () => false,
        applied: (_, token) => {
          this.parent = 'private';
          this.created(entry, node, token);
          if (entry.state === 'queued') line.grant(entry);
        },
      },
    ];
  }

  private enqueue(entry: Entry, tokensBefore: number): Action[] {
    const { line } = this;
    const prefix = `${line.path}/${queuedPrefix(entry.tag, entry.claim)}`;
    const nodeOf = ({ path = '' }: Result): string => path.slice(line.path.length + 1);
    const refused = (code: number): boolean => code === NO_NODE && this.believe('absent');
    return [
      {
        op: create(prefix, this.dataOf(entry), EPHEMERAL_SEQUENTIAL),
        refused,
        applied: (result, token) => {
          this.created(entry, nodeOf(result), token + tokensBefore);
          line.stale = true;
          const sequence = Number(result.path?.slice(prefix.length));
          if (sequence < 0 || sequence > LAST_SEQUENCE) line.leave(entry, 'overflow');
        },
      },
      {
        op: create(`${line.path}/${twinPrefix(entry.tag)}`, NO_DATA, EPHEMERAL_SEQUENTIAL),
        refused,
        applied: (result) => {
          entry.twin = nodeOf(result);
        },
      },
    ];
  }

  private publish(entry: Entry): Action {
    const done = (): true => {
      entry.published = true;
      if (entry.state === 'held') this.due.delete(entry);
      this.line.check(entry);
      return true;
    };
    return {
      // Only version 0 may be replaced: a later one could be a revocation.
      op: setData(`${this.line.path}/${entry.node}`, this.dataOf(entry), 0),
      refused: (code) => (code === BAD_VERSION || code === NO_NODE) && done(),
      applied: () => {
        entry.version = 1;
        done();
      },
    };
  }

  private delete(entry: Entry): Action[] {
    const { line } = this;
    const actions: Action[] = [
      {
        op: remove(`${line.path}/${entry.node}`, entry.version),
        refused: (code) => {
          if (code !== BAD_VERSION && code !== NO_NODE) return false;
          if (entry.version !== ANY_VERSION && entry.outcome === 'released') entry.outcome = undefined;
          entry.version = ANY_VERSION;
          if (code === NO_NODE) line.vanished(entry);
          return true;
        },
        applied: () => line.forget(entry),
      },
    ];
    if (!entry.twin) return actions;
    const refused = (code: number): boolean => {
      if (code === NO_NODE) entry.twin = undefined;
      return code === NO_NODE;
    };
    return [...actions, { op: remove(`${line.path}/${entry.twin}`), refused }];
  }

  private deleteStray(node: string): Action {
    const done = (): true => {
      this.strays = this.strays.filter((each) => each !== node);
      return true;
    };
    return { op: remove(`${this.line.path}/${node}`), refused: (code) => code === NO_NODE && done(), applied: done };
  }

  private deleteParent(): Action {
    return {
      op: remove(this.line.path),
      // Whatever stands in the way, a missing right included, must not keep the claims from being deleted.
      refused: () => this.believe('shared'),
      applied: () => this.believe('absent'),
    };
  }
}
