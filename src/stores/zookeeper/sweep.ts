import { removeIfIdle } from './claims/name-node.ts';
import { decodeName, ownPath } from './layout.ts';
import { runIn } from './runs.ts';
import { replaceIfWorn } from './session/counter.ts';
import {
  BAD_VERSION,
  check,
  create,
  NO_DATA,
  NODE_EXISTS,
  type Op,
  remove,
  setData,
  timeOf,
} from './session/driver.ts';
import type { Session } from './session/session.ts';

/** A sweep reads every name and record, so with many of them sweeps are further apart. */
const MS_A_NODE = 10;
const AT_ONCE = 32;

/** A node that cannot be read, such as another user's, does not end the sweep. */
async function forEachChild(session: Session, path: string, visit: (path: string) => Promise<unknown>): Promise<void> {
  const children = ((await session.children(path)) ?? []).filter(decodeName);
  for (let from = 0; from < children.length; from += AT_ONCE) {
    await Promise.allSettled(children.slice(from, from + AT_ONCE).map((child) => visit(`${path}/${child}`)));
  }
}

/** Takes the turn to sweep if it is time. Gives an operation that fails once somebody else has taken a later turn. */
async function takeTurn(session: Session, now: number): Promise<Op | undefined> {
  const { root, sweepMs } = session.settings;
  const path = ownPath(root, 'swept');
  const [swept, ...parents] = await Promise.all([path, root, ownPath(root, 'runs')].map((each) => session.data(each)));
  const nodes = parents.reduce((sum, parent) => sum + (parent?.stat.numChildren ?? 0), 0);
  if (swept && Math.abs(now - timeOf(swept.stat.mtime)) < Math.max(sweepMs, nodes * MS_A_NODE)) return undefined;
  const op = swept ? setData(path, NO_DATA, swept.stat.version) : create(path);
  const taken = await session.attempt([op], BAD_VERSION, NODE_EXISTS);
  return taken ? check(path, swept ? swept.stat.version + 1 : 0) : undefined;
}

/** Deletes expired records and the nodes of names whose last holder died, and replaces a worn token counter. */
async function sweep(session: Session): Promise<void> {
  const { root } = session.settings;
  const now = await session.sync();
  // A node that is made again starts at version 0, so its version alone would not stop a sweeper that was paused.
  const stillOurTurn = await takeTurn(session, now);
  if (!stillOurTurn) return;
  const counterPath = ownPath(root, 'tokens');
  const counter = await session.data(counterPath);
  const replacement = counter ? replaceIfWorn(counterPath, counter.stat) : [];
  if (replacement.length > 0) await session.attempt([stillOurTurn, ...replacement], BAD_VERSION);
  await forEachChild(session, ownPath(root, 'runs'), async (path) => {
    const node = await session.data(path);
    if (node && !runIn(node, now)) await session.attempt([stillOurTurn, remove(path, node.stat.version)], BAD_VERSION);
  });
  await forEachChild(session, root, (path) => removeIfIdle(session, path));
}

/** Each link offers to sweep when it starts and then from time to time, and one of them does. */
export class Sweeper {
  private readonly session: Session;
  private readonly also: () => void;
  private timer: NodeJS.Timeout | undefined = undefined;
  private state: 'new' | 'started' | 'stopped' = 'new';

  constructor(session: Session, also: () => void) {
    this.session = session;
    this.also = also;
  }

  start(): void {
    if (this.state !== 'new') return;
    this.state = 'started';
    this.run();
  }

  stop(): void {
    this.state = 'stopped';
    clearTimeout(this.timer);
  }

  private async run(): Promise<void> {
    this.also();
    // What one sweep misses, the next finds.
    await sweep(this.session).catch(() => {});
    if (this.state === 'started') this.timer = setTimeout(() => this.run(), this.session.settings.sweepMs).unref();
  }
}
