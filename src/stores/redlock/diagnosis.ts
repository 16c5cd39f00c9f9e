import type { Finding } from '../../store.ts';
import { diagnose } from '../redis/diagnosis.ts';
import type { Node } from './node.ts';
import { Poll } from './poll.ts';
import { Op } from './protocol.ts';

/** A node that is called silent is somebody's alarm, so it gets longer than it would for a lock. */
const DIAGNOSIS_MS = 250;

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
