/** Looking at a name's queue, and revoking a holder, whoever's claims they are. */
import { countHolders } from '../../rule.ts';
import type { StoredClaim, StoredQueue } from '../../store.ts';
import { removeIfIdle } from './claims/name-node.ts';
import { Deferred } from './deferred.ts';
import { type ClaimData, decodeData, encodeData, type Place, pathOf, queueOf, tagIn, tagOf } from './layout.ts';
import type { Node } from './session/connection.ts';
import { BAD_VERSION, NO_NODE, remove, setData, timeOf } from './session/driver.ts';
import type { Session } from './session/session.ts';

/** How long to wait for a new holder to show its token. One that is frozen never does. */
const TOKEN_WAIT_MS = 500;

const sinceOf = ({ stat }: Node, data: ClaimData): number =>
  data.revokedSince ?? timeOf(data.token ? stat.mtime : stat.ctime);

function storedClaim({ node: child, tag, weight, limit }: Place, node: Node): StoredClaim {
  const common = { weight, limit, expiresAt: Infinity };
  if (!tag) {
    const library = child.startsWith('_c_') ? 'Curator' : child.includes('lock__') ? 'kazoo' : 'another library';
    const owner = node.data.toString('utf8', 0, 256);
    const since = timeOf(node.stat.ctime);
    return { ...common, nonce: '', id: child, ownId: false, owner, since, token: 0, foreign: `a node of ${library}` };
  }
  const data = decodeData<ClaimData>(node.data);
  const { nonce, id, owner, meta, token = 0 } = data;
  const state = { since: sinceOf(node, data), detached: false, revoked: data.revokedSince !== undefined };
  return { ...common, ...state, nonce, id: id ?? nonce, ownId: id !== undefined, owner, meta, token };
}

/** Reads a holder's node once it has been written to. Undefined if it has gone. */
async function readPublished(session: Session, path: string): Promise<Node | undefined> {
  const change = new Deferred();
  session.changes.once(path, change.resolve);
  try {
    const node = await session.data(path, true);
    if (node?.stat.version !== 0) return node;
    await change.within(TOKEN_WAIT_MS);
    // It did hold the name when the queue was read.
    return (await session.data(path)) ?? node;
  } finally {
    session.changes.off(path, change.resolve);
  }
}

export async function readQueue(session: Session, name: string, most: number, now: number): Promise<StoredQueue> {
  const path = pathOf(session.settings.root, name);
  for (let tries = 1; ; tries++) {
    const queue = queueOf((await session.children(path)) ?? []);
    const count = countHolders(queue);
    const read = async (places: Place[], held: boolean): Promise<StoredClaim[]> => {
      const readOne = async (place: Place): Promise<StoredClaim[]> => {
        const child = `${path}/${place.node}`;
        let node = await session.data(child);
        if (held && place.tag && node?.stat.version === 0) node = (await readPublished(session, child)) ?? node;
        return node ? [storedClaim(place, node)] : [];
      };
      return (await Promise.all(places.slice(0, most).map(readOne))).flat();
    };
    const [holders, waiters] = await Promise.all([read(queue.slice(0, count), true), read(queue.slice(count), false)]);
    // If the holders left between the two reads, a waiter has taken over.
    if (holders.length > 0 || waiters.length === 0 || tries === 3) return { name, now, holders, waiters };
  }
}

export async function revoke(session: Session, name: string, holder: StoredClaim, force: boolean): Promise<boolean> {
  // Another library's holder cannot be told.
  if (!holder.nonce && !force) return false;
  const path = pathOf(session.settings.root, name);
  const children = (await session.children(path)) ?? [];
  const queue = queueOf(children);
  const tagEnd = tagOf('', holder.nonce);
  for (const { node: child, tag } of queue.slice(0, countHolders(queue))) {
    if (holder.nonce ? !tag.endsWith(tagEnd) : tag || child !== holder.id) continue;
    const node = await session.data(`${path}/${child}`);
    const data = node && tag ? decodeData<ClaimData>(node.data) : undefined;
    if (!node || (data && data.nonce !== holder.nonce)) continue;
    const ops =
      data && !force
        ? [setData(`${path}/${child}`, encodeData({ ...data, revokedSince: sinceOf(node, data) }), node.stat.version)]
        : children
            .filter((each) => (tag ? tagIn(each) === tag : each === child))
            .map((each) => remove(`${path}/${each}`));
    if (!(await session.attempt(ops, NO_NODE, BAD_VERSION))) return revoke(session, name, holder, force);
    if (force) await removeIfIdle(session, path);
    return true;
  }
  return false;
}
