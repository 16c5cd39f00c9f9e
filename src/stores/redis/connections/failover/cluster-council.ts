import { SLOTS } from '../slots.ts';
import { type Endpoint, labelOf } from '../wire.ts';
import { type Council, majorityAt, type Report, type Seat } from './council.ts';

/** One line of `CLUSTER NODES`. */
interface ClusterNode {
  readonly id: string;
  readonly endpoint: Endpoint;
  readonly isWitness: boolean;
  readonly failed: boolean;
  readonly epoch: number;
  /** Such as "0-5460" and "7000". Empty for a replica. */
  readonly ranges: readonly string[];
}

export interface ClusterView {
  readonly id: string;
  readonly nodes: ReadonlyMap<string, ClusterNode>;
}

type SlotsReply = [first: number, last: number, ...nodes: [host: string | null, port: number, id: string][]][];

function parseNode(line: string, hosts: ReadonlyMap<string, string | null>, witnessHost: string): ClusterNode {
  const [id = '', address = '', flagList = '', , , , epoch, , ...slots] = line.split(' ');
  const [, ip, port] = /^([^@]*):(\d+)/.exec(address) ?? [];
  const flags = flagList.split(',');
  return {
    id,
    // A node that has met no other does not know its own address.
    endpoint: { host: hosts.get(id) || ip || witnessHost, port: Number(port) },
    isWitness: flags.includes('myself'),
    failed: flags.includes('fail'),
    epoch: Number(epoch),
    ranges: flags.includes('master') ? slots.filter((range) => !range.startsWith('[')) : [],
  };
}

/**
 * Gives each slot to the claim with the highest epoch, as the nodes themselves will once they have all heard. `nodes` is
 * oldest report first. Each primary is returned with its highest slot.
 */
function allot(nodes: readonly ClusterNode[]): { primaries: Map<ClusterNode, number>; owners: Int16Array } {
  const distinct = new Map(nodes.map((node) => [`${node.id} ${node.epoch} ${node.isWitness} ${node.ranges}`, node]));
  const latest = new Map(nodes.map((node) => [node.id, node]));
  const claims = [...distinct.values()].sort((a, b) => a.epoch - b.epoch || Number(a.isWitness) - Number(b.isWitness));
  const owners = new Int16Array(SLOTS).fill(-1);
  claims.forEach(({ ranges }, index) => {
    for (const range of ranges) {
      const [first = 0, last = first] = range.split('-').map(Number);
      owners.fill(index, first, last + 1);
    }
  });
  // Renumbers the owners, from indexes of claims to indexes of primaries in slot order.
  const primaries = new Map<ClusterNode, number>();
  for (let first = 0, end = 0; first < SLOTS; first = end) {
    while (owners[end] === owners[first]) end++;
    const node = latest.get(claims[owners[first] as number]?.id ?? '');
    if (!node) continue;
    primaries.set(node, end - 1);
    owners.fill([...primaries.keys()].indexOf(node), first, end);
  }
  return { primaries, owners };
}

function upholds({ view }: Report<ClusterView>, id: string): boolean {
  const node = view.nodes.get(id);
  // A primary that was replaced is still listed as one until it rejoins, but with no slots.
  return node !== undefined && node.ranges.length > 0 && !node.failed;
}

/** A node is a primary while most primaries list it as one that has not failed. */
export const clusterCouncil: Council<ClusterView> = {
  kind: 'cluster',
  members: 'Cluster primaries',

  async question(witness, host) {
    const text = String(await witness.send(['CLUSTER', 'NODES'])).trim();
    // Where nodes have host names, only CLUSTER SLOTS says whether clients are meant to use them.
    const slots = /@\d+,[^ ,]/.test(text) ? ((await witness.send(['CLUSTER', 'SLOTS'])) as SlotsReply) : [];
    const hosts = new Map(slots.flatMap(([, , ...nodes]) => nodes.map(([name, , id]) => [id, name] as const)));
    const nodes = text.split('\n').map((line) => parseNode(line, hosts, host));
    return {
      id: nodes.find((node) => node.isWitness)?.id ?? '',
      nodes: new Map(nodes.filter(({ endpoint }) => endpoint.port > 0).map((node) => [node.id, node])),
    };
  },

  judge(reports) {
    const nodes = reports.toReversed().flatMap(({ view }) => [...view.nodes.values()]);
    const { primaries, owners } = allot(nodes);
    const ids = new Set([...primaries.keys()].map(({ id }) => id));
    const votes = reports.filter(({ view }) => ids.has(view.id));
    const seats = [...primaries].map(([{ id, endpoint }, lastSlot]): Seat => {
      const agreeing = votes.filter((vote) => upholds(vote, id));
      return {
        key: `${id} ${labelOf(endpoint)}`,
        endpoint,
        lastSlot,
        vouchedAt: ({ nodeId }) => (nodeId === id ? majorityAt(agreeing, ids.size) : -Infinity),
      };
    });
    const reserves = new Map(nodes.map(({ id, endpoint }) => [id, endpoint]));
    return { seats, owners, voters: seats.map(({ endpoint }) => endpoint), reserves: [...reserves.values()] };
  },
};
