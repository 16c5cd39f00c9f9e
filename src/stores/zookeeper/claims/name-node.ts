/** The node of a name, which holds its claims: what a line believes of it, and its deletion once it is idle. */

import { MADE_HERE } from '../layout.ts';
import { bytesOf } from '../session/batcher.ts';
import { errorOf, type Node } from '../session/connection.ts';
import { NO_AUTH, NO_NODE, NOT_EMPTY, remove } from '../session/driver.ts';
import type { Session } from '../session/session.ts';
import type { Line } from './line.ts';

/** `private`: made by us, and used by nobody else. */
export type Parent = 'unknown' | 'absent' | 'private' | 'shared';

/** Why a node that was idle may not be deleted after all. */
const NOT_IDLE = [NO_NODE, NOT_EMPTY, NO_AUTH];

const isIdle = (node: Node | undefined): boolean => node?.stat.numChildren === 0 && node.data.equals(MADE_HERE);

/** Guesses where recent names have been mostly free or mostly taken, and otherwise looks. */
export function firstBelief({ lane: { onArrival, session }, path }: Line): Parent | Promise<Parent> {
  if (onArrival.isRare) return 'absent';
  if (onArrival.isUsual) return 'shared';
  return session.data(path).then((node) => {
    if (node) onArrival.saw(true);
    return node ? 'shared' : 'absent';
  });
}

/** For a line whose last claim has gone. Each who leaves looks afterwards, so the last sees that the name is idle. */
export async function tidy(line: Line): Promise<void> {
  const { session, batcher, onLeaving } = line.lane;
  const node = await session.data(line.path);
  if (line.parent === 'private') onLeaving.saw(!isIdle(node));
  line.parent = node ? 'shared' : 'absent';
  if (!isIdle(node)) return;
  const op = remove(line.path);
  const outcome = await batcher.commit([op], 0, bytesOf(op));
  if (!('code' in outcome)) line.parent = 'absent';
  else if (!NOT_IDLE.includes(outcome.code)) throw errorOf(outcome.code, op.path);
}

/** For a name on which this link has no line. */
export async function removeIfIdle(session: Session, path: string): Promise<void> {
  if (isIdle(await session.data(path))) await session.attempt([remove(path)], ...NOT_IDLE);
}
