/**
 * What the nodes are called and what they contain (format 1).
 *
 *   root/NAME/0.TAG.WEIGHT.LIMIT__lock__0000000000   the claim that was made together with NAME's node
 *   root/NAME/q.TAG.WEIGHT.LIMIT-lock-SEQUENCE       any other claim
 *   root/NAME/t.TAG__lock__SEQUENCE                  its twin, made and deleted with it
 *
 * kazoo sees only children that end in `__lock__` and a number. Curator sorts all children as text, by what follows
 * `lock-` or else by the whole name. So the first form is first for both, the second has its true place for Curator,
 * and the twin has that place for kazoo while Curator sorts it last.
 */
import type { Share } from '../../rule.ts';

/** What ZooKeeper refuses in a path, and the two characters that mean something here. */
const UNSAFE = /[^ -~\u00a0-\ud7ff\uf900-\uffef]|[%/]/gu;
const DOTS = /^\.\.?$/;
const OURS = /^([0qt])\.(\w+?)(?:\.(\d+)\.(\d+))?(?:-lock-|__lock__)(\d{10})$/;

/** The data of a name's node, if Lockstead made it. No other is ever deleted. */
export const MADE_HERE = Buffer.from('lockstead 1');

/** A claim's node, Lockstead's or another library's. */
export interface Place extends Share {
  readonly node: string;
  readonly sequence: number;
  /** Empty for another library's. */
  readonly tag: string;
}

/** The data of a claim's node, as JSON. */
export interface ClaimData {
  readonly v: 1;
  readonly nonce: string;
  readonly owner: string;
  readonly id?: string | undefined;
  readonly meta?: string | undefined;
  /** Written shortly after the grant. */
  readonly token?: number | undefined;
  /** Present once it is revoked: when it was granted. */
  readonly revokedSince?: number;
}

export const encodeData = (data: object): Buffer => Buffer.from(JSON.stringify(data));
export const decodeData = <T>(data: Buffer): T => JSON.parse(data.toString());

function encodeName(name: string): string {
  return DOTS.test(name) ? name.replaceAll('.', '%2E') : name.replace(UNSAFE, encodeURIComponent);
}

/** Undefined for a node that stands for no name. */
export function decodeName(node: string): string | undefined {
  try {
    const name = decodeURIComponent(node);
    return encodeName(name) === node ? name : undefined;
  } catch {
    return undefined;
  }
}

export function checkRoot(root: string): string {
  const [before, ...parts] = root.split('/');
  if (before !== '' || parts[0] === 'zookeeper' || parts.some((part) => !part || encodeName(part) !== part)) {
    throw new TypeError('root must be a ZooKeeper path such as /locks, outside /zookeeper and with no % in it');
  }
  return root;
}

export const pathOf = (root: string, name: string): string => `${root}/${encodeName(name)}`;

/** No name is encoded like this. */
export const ownPath = (root: string, node: 'tokens' | 'swept' | 'runs'): string => `${root}/%lockstead/${node}`;

/** A tag starts with the id of those who may delete the node, and ends with the number of the claim's nonce. */
export const tagOf = (laneId: string, nonce: string): string => `${laneId}_${nonce.slice(nonce.lastIndexOf('.') + 1)}`;

/** The other way, for a tag of this instance. */
export const nonceOf = (instance: string, tag: string): string => `${instance}.${tag.slice(tag.indexOf('_') + 1)}`;

const shareOf = ({ weight, limit }: Share): string => `${weight}.${limit === Infinity ? 0 : limit}`;

export const firstNode = (tag: string, share: Share): string => `0.${tag}.${shareOf(share)}__lock__0000000000`;
export const queuedPrefix = (tag: string, share: Share): string => `q.${tag}.${shareOf(share)}-lock-`;
export const twinPrefix = (tag: string): string => `t.${tag}__lock__`;

/** The tag of a claim's node or twin, and empty for any other node. */
export const tagIn = (node: string): string => OURS.exec(node)?.[2] ?? '';

/** The claims among a name's children, in order. Another library's sequential node counts as exclusive. */
export function queueOf(children: readonly string[]): Place[] {
  const queue: Place[] = [];
  for (const node of children) {
    const [, form, tag = '', weight = 1, limit = 1, sequence = /\d{10}$/.exec(node)?.[0]] = OURS.exec(node) ?? [];
    if (form === 't' || sequence === undefined) continue;
    queue.push({ node, tag, sequence: Number(sequence), weight: Number(weight), limit: Number(limit) || Infinity });
  }
  return queue.sort((a, b) => a.sequence - b.sequence);
}
