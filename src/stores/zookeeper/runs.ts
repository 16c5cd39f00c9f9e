/** The record of a name's last run is a persistent node, whose times count from when ZooKeeper wrote it. */
import type { Run } from '../../store.ts';
import { decodeData, encodeData, ownPath, pathOf } from './layout.ts';
import type { Node } from './session/connection.ts';
import { BAD_VERSION, create, NO_NODE, NODE_EXISTS, setData, timeOf } from './session/driver.ts';
import type { Session } from './session/session.ts';

interface RunData {
  readonly v: 1;
  readonly token: number;
  readonly freshMs: number;
  readonly keepMs: number;
}

/** Undefined once the record has expired. */
export function runIn(node: Node, now: number): Run | undefined {
  const { token, freshMs, keepMs } = decodeData<RunData>(node.data);
  const ageMs = Math.max(now - timeOf(node.stat.mtime), 0);
  return ageMs < keepMs ? { token, fresh: ageMs < freshMs } : undefined;
}

export async function record(session: Session, name: string, run: RunData): Promise<void> {
  const runs = ownPath(session.settings.root, 'runs');
  const path = pathOf(runs, name);
  for (;;) {
    const now = await session.sync();
    const node = await session.data(path);
    if (node && (runIn(node, now)?.token ?? 0) >= run.token) return;
    const op = node ? setData(path, encodeData(run), node.stat.version) : create(path, encodeData(run));
    if (await session.attempt([op], BAD_VERSION, NODE_EXISTS, NO_NODE)) return;
    if (!(await session.data(runs))) await session.makePath(runs);
  }
}

export async function recall(session: Session, name: string): Promise<Run | undefined> {
  const now = await session.sync();
  const node = await session.data(pathOf(ownPath(session.settings.root, 'runs'), name));
  return node && runIn(node, now);
}
