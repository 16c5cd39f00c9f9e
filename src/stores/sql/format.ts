import type { ClaimQueue, Entry } from '../claim-queue.ts';

/** Keys and states are printable ASCII, so no encoding, collation or escaping mode of a database can alter them. */
export const FORMAT = '1';

/**
 * A permanent row, whose version is at least that of every row ever deleted, and whose state is the format. It sorts
 * between fences and queues, so that a gap lock in a user's fenced transaction cannot reach a queue.
 */
export const MARK = 'mark';

/** A name has up to three rows: its fence, its queue and its last run. Fences sort first, and are never swept. */
export const FENCE = 'f:';
export const QUEUE = 'q:';
export const RUN = 'r:';

/** The condition for a row that is as good as none, but for its version. */
export const vacant = (row: string): string => `${row}.state = '' AND ${row}.reserved_until <= 0`;

/** The kind, and 512 bytes that may each take three. */
export const LONGEST_KEY = 2 + 512 * 3;

export function keyOf(kind: string, name: string): string {
  return kind + encodeURI(name);
}

export function nameOf(key: string): string {
  return decodeURIComponent(key.slice(QUEUE.length));
}

/** `renewal.ts` relies on the first four. */
type StoredEntry = [
  expiresAt: number,
  nonce: string,
  token: number,
  flags: number,
  owner: string,
  weight: number,
  limit: number | null,
  turns: number,
  since: number,
  id: string | null,
  meta: string | null,
];

const DETACHED = 1;
const REVOKED = 2;
const NOT_ASCII = /[\u007f-\uffff]/g;

/** An empty queue is the empty string. */
export function encodeQueue(queue: ClaimQueue): string {
  if (queue.entries.size === 0) return '';
  const stored: StoredEntry[] = [];
  for (let entry = queue.entries.first; entry; entry = entry.next) {
    const { nonce, owner, weight, limit, turns, since, expiresAt, token, id = null, meta = null } = entry;
    const flags = (entry.detached ? DETACHED : 0) | (entry.revoked ? REVOKED : 0);
    // JSON writes a reader's limit of Infinity as null.
    stored.push([expiresAt, nonce, token, flags, owner, weight, limit, turns, since, id, meta]);
  }
  return JSON.stringify(stored).replace(NOT_ASCII, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function decodeQueue(state: string): Entry[] {
  if (state === '') return [];
  const stored: StoredEntry[] = JSON.parse(state);
  return stored.map(([expiresAt, nonce, token, flags, owner, weight, limit, turns, since, id, meta]) => ({
    nonce,
    id: id ?? undefined,
    owner,
    meta: meta ?? undefined,
    weight,
    limit: limit ?? Infinity,
    turns,
    since,
    expiresAt,
    token,
    detached: (flags & DETACHED) !== 0,
    revoked: (flags & REVOKED) !== 0,
    previous: undefined,
    next: undefined,
  }));
}
