import type { Run, StoredPage, StoredQueue } from '../../store.ts';
import { readRun } from '../redis/details.ts';
import { inspect } from '../redis/inspection.ts';
import { scanNames } from '../redis/scan.ts';
import { alike, mergeQueues } from './merged-queue.ts';
import type { Node } from './node.ts';
import { Poll } from './poll.ts';
import { Op } from './protocol.ts';

export interface Cursor {
  /** Of each node's scan. Null once it is done. */
  readonly positions: readonly (string | null)[];
  /** Each node scans in an order of its own, and a name is read only for the first that finds it. */
  readonly seen: Set<string>;
  /** The names of the page before. They count as seen only once its cursor is used, as that page may be asked for again. */
  readonly last: Iterable<string>;
}

export async function inspectName(nodes: readonly Node[], name: string, most: number): Promise<StoredQueue> {
  const readPage = (node: Node, details: object): Promise<unknown> =>
    new Promise((answer, fail) => node.send({ answer, fail }, Op.inspect, name, '', 0, details));
  const poll = new Poll<StoredQueue>(nodes, ({ given }) => alike(given));
  await poll.ask((node) => inspect(name, most, (details) => readPage(node, details)));
  return mergeQueues(poll.given, most, (count) => poll.blocks(count));
}

/** A page of no claims. The short way answers all the same: with the time, the expiry and the value of a lone vote. */
const LONE_ONLY = { holders: '', waiters: '', most: 0 };

/** Most listed names have one vote that is the same on each node, and so needs reading only once. */
async function readListed(nodes: readonly Node[], name: string): Promise<StoredQueue> {
  const { given } = await new Poll<unknown[]>(nodes, () => true).send(Op.inspect, name, '', 0, LONE_ONLY);
  const first = given[0] as unknown[];
  const lone = given.every((page) => page.length === 3 && page[2] === first[2]);
  return lone ? inspect(name, 1, async () => first) : inspectName(nodes, name, Infinity);
}

/** Every held name is on one of any majority, so it scans all nodes side by side until most are done. */
export async function listNames(
  nodes: readonly Node[],
  prefix: string,
  { positions, seen, last }: Cursor = { positions: nodes.map(() => '0'), seen: new Set(), last: [] },
): Promise<StoredPage> {
  for (const name of last) seen.add(name);
  const poll = new Poll<{ names: string[]; cursor: string | undefined }>(nodes, () => true);
  await poll.ask(async ({ index, steps }) => {
    const position = positions[index];
    return position
      ? scanNames(steps.topology.locate(''), steps.prefix, prefix, position)
      : { names: [], cursor: undefined };
  });
  const next = positions.map((position, index) =>
    poll.answers[index] ? (poll.answers[index].cursor ?? null) : position,
  );
  const names = new Set(poll.given.flatMap((page) => page.names.filter((name) => !seen.has(name))));
  const queues = await Promise.all([...names].map((name) => readListed(nodes, name)));
  const done = next.filter((position) => !position).length >= poll.majority;
  return {
    // A key with no expiry is somebody's data.
    queues: queues.filter(({ holders: [first] }) => first && first.expiresAt < Infinity),
    cursor: done ? undefined : ({ positions: next, seen, last: names } satisfies Cursor),
  };
}

export async function recallRun(nodes: readonly Node[], name: string): Promise<Run | undefined> {
  const poll = await new Poll<unknown>(nodes, () => true).send(Op.recall, name);
  const runs = poll.given.map(readRun).filter((run) => run !== undefined);
  return runs.sort((a, b) => b.token - a.token)[0];
}
