import type { StoredPage } from '../../store.ts';
import { decodeName } from './layout.ts';
import { readQueue } from './queues.ts';
import type { Session } from './session/session.ts';

const PAGE = 500;
/** How many holders and waiters of a name are shown. */
const MOST_CLAIMS = 1_000;
const MOST_LISTINGS = 4;

/**
 * Pages through the names, in order. ZooKeeper gives a node's children only all at once, so they are kept from one page
 * to the next. The cursor is the last name given, which also serves once they have been dropped.
 */
export class Listing {
  private readonly session: Session;
  /** The names still to come, the last first, by prefix and cursor. */
  private readonly rests = new Map<string, string[]>();

  constructor(session: Session) {
    this.session = session;
  }

  async page(prefix: string, after: string | undefined): Promise<StoredPage> {
    const now = await this.session.sync();
    const key = JSON.stringify([prefix, after]);
    const kept = this.rests.get(key);
    this.rests.delete(key);
    const rest = kept ?? (await this.names(prefix, after ?? ''));
    const names = rest.splice(-PAGE).reverse();
    const cursor = rest.length > 0 ? names.at(-1) : undefined;
    if (cursor !== undefined) this.rests.set(JSON.stringify([prefix, cursor]), rest);
    if (this.rests.size > MOST_LISTINGS) this.rests.delete(this.rests.keys().next().value as string);
    const queues = await Promise.all(names.map((name) => readQueue(this.session, name, MOST_CLAIMS, now)));
    return { queues: queues.filter(({ holders, waiters }) => holders.length + waiters.length > 0), cursor };
  }

  private async names(prefix: string, after: string): Promise<string[]> {
    const children = (await this.session.children(this.session.settings.root)) ?? [];
    const names = children.map((child) => decodeName(child) ?? '');
    return names
      .filter((name) => name > after && name.startsWith(prefix))
      .sort()
      .reverse();
  }
}
