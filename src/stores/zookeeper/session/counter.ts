/**
 * Tokens come from the version of one node, which each transaction that queues claims raises. Claims are granted in
 * the order of those transactions, so a token that is drawn on queueing rises with the grants.
 *
 * The count starts from the node's creation time in microseconds, and runs slower than that clock. So tokens still
 * rise if the node is deleted, or ZooKeeper loses its data.
 */
import { StoreUnavailableError } from '../../../errors.ts';
import { create, type Op, remove, type Stat, setData, timeOf } from './driver.ts';

const TOKENS_A_VERSION = 64;
/** A version is a signed 32-bit number. */
const WORN = 2 ** 30;
/** How far a new leader's clock may be behind, in microseconds. */
const CLOCK_MARGIN = 3_600_000_000;

/** The operations that reserve `count` tokens. */
export function reserve(path: string, count: number): Op[] {
  return Array(Math.ceil(count / TOKENS_A_VERSION)).fill(setData(path));
}

/** The first token reserved, from the result of the first operation. */
export function firstToken(path: string, stat: Stat): number {
  if (stat.version < 0) throw new StoreUnavailableError(`The token counter ${path} has run out: delete that node`);
  return timeOf(stat.ctime) * 1_000 + stat.version * TOKENS_A_VERSION;
}

/** The operations that replace the node long before its version runs out; none if it is not time. */
export function replaceIfWorn(path: string, stat: Stat): Op[] {
  const due = stat.version > WORN && timeOf(stat.mtime) * 1_000 > firstToken(path, stat) + CLOCK_MARGIN;
  return due ? [remove(path), create(path)] : [];
}
