import type { Finding, Run, StoredPage, StoredQueue } from '../../store.ts';
import { readRun } from '../redis/details.ts';
import { diagnose } from '../redis/diagnosis.ts';
import { inspect } from '../redis/inspection.ts';
import { scanNames } from '../redis/scan.ts';
import { alike, mergeQueues } from './merged-queue.ts';
import type { Node } from './node.ts';
import { Poll } from './poll.ts';
import { Op } from './protocol.ts';

/** A node that is called silent is somebody's alarm, so it gets longer than it would for a lock. */
const DIAGNOSIS_MS = 250;

export async function inspectName(nodes: readonly Node[], name: string, most: number): Promise<StoredQueue> {
  const readPage = (node: Node, details: object): Promise<unknown> =>
    node.send(Op.inspect, name, '', 0, details).catch((error) => {
      node.failed(error, Op.inspect, name, '');
      throw error;
    });
  const poll = new Poll<StoredQueue>(nodes, ({ given }) => alike(given));
  await poll.ask((node) => inspect(name, most, (details) => readPage(node, details)));
  return mergeQueues(poll.given, most, (count) => poll.blocks(count));
}

/** Every held name is on one of any majority, so it scans all nodes side by side until most are done. */
export async function listNames(
  nodes: readonly Node[],
  prefix: string,
  cursor: string | undefined,
): Promise<StoredPage> {
  // Null for a node that is done.
  const cursors: (string | null)[] = cursor ? JSON.parse(cursor) : nodes.map(() => '0:0');
  const poll = new Poll<{ names: string[]; cursor: string | undefined }>(nodes, () => true);
  await poll.ask(async ({ index, steps }) => {
    const position = cursors[index];
    return position
      ? scanNames(steps.topology.primaries(), steps.prefix, prefix, position)
      : { names: [], cursor: undefined };
  });
  const next = cursors.map((position, index) =>
    poll.answers[index] ? (poll.answers[index].cursor ?? null) : position,
  );
  const names = new Set(poll.given.flatMap((page) => page.names));
  const queues = await Promise.all([...names].map((name) => inspectName(nodes, name, Infinity)));
  return {
    // A key with no expiry is somebody's data.
    queues: queues.filter(({ holders: [first] }) => first && first.expiresAt < Infinity),
    cursor: next.filter((position) => !position).length >= poll.majority ? undefined : JSON.stringify(next),
  };
}

export async function recallRun(nodes: readonly Node[], name: string): Promise<Run | undefined> {
  const poll = await new Poll<unknown>(nodes, () => true).send(Op.recall, name);
  const runs = poll.given.map(readRun).filter((run) => run !== undefined);
  return runs.sort((a, b) => b.token - a.token)[0];
}

function troubleWith(node: Node, error: unknown): Finding {
  const { message, code } = (error ?? new Error('it does not answer')) as NodeJS.ErrnoException;
  const remedy = 'Bring it back as an independent primary. Locks stop once half of the nodes are out';
  return { topic: 'topology', detail: node.misfit?.message ?? `${node.label} is out: ${message || code}`, remedy };
}

export async function diagnoseNodes(nodes: readonly Node[]): Promise<Finding[]> {
  const checks = await new Poll<number>(nodes, () => false, DIAGNOSIS_MS).send(Op.check, '');
  const up = nodes.filter(({ index }) => checks.answers[index] !== undefined);
  return [
    { topic: 'topology', detail: `Redlock over ${nodes.length} nodes, of which ${checks.majority} must agree` },
    ...nodes.filter((node) => !up.includes(node)).map((node) => troubleWith(node, checks.errorOf(node))),
    ...(await diagnose(up.flatMap(({ steps }) => steps.topology.primaries()))),
  ];
}
