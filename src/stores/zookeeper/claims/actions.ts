/** The writes that a line makes, each with what its success or refusal teaches the line. */

import { type ClaimData, encodeData, firstNode, MADE_HERE, queuedPrefix, twinPrefix } from '../layout.ts';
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
} from '../session/driver.ts';
import { type Entry, FOUNDER } from './entry.ts';
import type { Line } from './line.ts';
import type { Parent } from './name-node.ts';

/** A sequence number is a signed 32-bit count of the children that the name's node has ever had. */
const LAST_SEQUENCE = 2 ** 31 - 1_000_000;

export interface Action {
  readonly op: Op;
  /** Puts right the belief that made the operation fail, and says whether it could. */
  refused(code: number): boolean;
  applied?(result: Result, firstToken: number): void;
}

function dataOf({ claim: { nonce, id, meta }, token, line }: Entry): Buffer {
  const { owner } = line.lane.context;
  return encodeData({ v: 1, nonce, owner, id, meta, token: token || undefined } satisfies ClaimData);
}

function believe(line: Line, parent: Parent): true {
  line.parent = parent;
  return true;
}

function created(entry: Entry, sequence: string, token: number): void {
  entry.sequence = sequence;
  entry.token = token;
  entry.version = 0;
  // One that was released meanwhile stays due.
  if (entry.state !== 'new') return;
  entry.state = 'queued';
  entry.line.writer.due.delete(entry);
}

/** The claim that is made together with the name's node has nobody ahead of it. */
export function found(entry: Entry): Action[] {
  const { line } = entry;
  return [
    {
      op: create(line.path, MADE_HERE),
      refused: (code) => {
        line.lane.onArrival.saw(true);
        return code === NODE_EXISTS && believe(line, 'shared');
      },
    },
    {
      op: create(`${line.path}/${firstNode(entry.tag, entry.claim)}`, dataOf(entry), EPHEMERAL),
      refused: () => false,
      applied: (_, token) => {
        line.lane.onArrival.saw(false);
        line.parent = 'private';
        created(entry, FOUNDER, token);
        if (entry.state === 'queued') line.grant(entry);
      },
    },
  ];
}

export function enqueue(entry: Entry, tokensBefore: number): Action[] {
  const { line } = entry;
  const prefix = `${line.path}/${queuedPrefix(entry.tag, entry.claim)}`;
  const twin = `${line.path}/${twinPrefix(entry.tag)}`;
  const refused = (code: number): boolean => code === NO_NODE && believe(line, 'absent');
  return [
    {
      op: create(prefix, dataOf(entry), EPHEMERAL_SEQUENTIAL),
      refused,
      applied: ({ path = '' }, token) => {
        created(entry, path.slice(prefix.length), token + tokensBefore);
        line.reader.stale = true;
        const sequence = Number(entry.sequence);
        if (sequence < 0 || sequence > LAST_SEQUENCE) line.leave(entry, 'overflow');
      },
    },
    {
      op: create(twin, NO_DATA, EPHEMERAL_SEQUENTIAL),
      refused,
      applied: ({ path = '' }) => {
        entry.twinSequence = path.slice(twin.length);
      },
    },
  ];
}

export function publish(entry: Entry): Action {
  const done = (): true => {
    if (entry.state === 'held') entry.line.writer.due.delete(entry);
    entry.line.reader.check(entry);
    return true;
  };
  return {
    // Only version 0 may be replaced: a later one could be a revocation.
    op: setData(`${entry.line.path}/${entry.node}`, dataOf(entry), 0),
    refused: (code) => (code === BAD_VERSION || code === NO_NODE) && done(),
    applied: () => {
      entry.version = 1;
      done();
    },
  };
}

export function withdraw(entry: Entry): Action[] {
  const { line } = entry;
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
    if (code === NO_NODE) entry.twinSequence = undefined;
    return code === NO_NODE;
  };
  return [...actions, { op: remove(`${line.path}/${entry.twin}`), refused }];
}

export function deleteStray({ path, writer }: Line, node: string): Action {
  const done = (): true => {
    writer.strays = writer.strays.filter((each) => each !== node);
    return true;
  };
  return { op: remove(`${path}/${node}`), refused: (code) => code === NO_NODE && done(), applied: done };
}

export function deleteParent(line: Line): Action {
  const learn = (parent: Parent): true => {
    line.lane.onLeaving.saw(parent === 'shared');
    return believe(line, parent);
  };
  // Whatever stands in the way, a missing right included, must not keep the claims from being deleted.
  return { op: remove(line.path), refused: () => learn('shared'), applied: () => learn('absent') };
}
