import { LONGEST_GUESS, type Notice, type Row, type Write } from '../dialect.ts';

/** What one write has to tell one link. */
interface Word {
  readonly notices: Notice[];
  row?: Row;
}

/** A payload must be under 8000 bytes. One that would not be is sent empty, and its link then asks. */
const LONGEST_PAYLOAD = 7999;

export function channelOf(instance: string): string {
  return `lockstead_${instance}`;
}

/**
 * The payload for each channel, if there is any. The link `own` needs no word from itself. NOTIFY takes a server-wide
 * lock, so the row alone is worth one only for a `lone` write: a batch of releases shares its second try.
 */
export function payloadsOf(write: Write, own: string, lone: boolean): Record<string, string> | undefined {
  const { key, version, state, expiresAt, holder, notices } = write;
  if (notices.length === 0 && !(lone && holder)) return undefined;
  const words = new Map<string, Word>();
  function wordFor(nonce: string): Word {
    const instance = nonce.slice(0, nonce.indexOf('.'));
    const word = words.get(instance) ?? { notices: [] };
    if (instance !== own) words.set(instance, word);
    return word;
  }
  for (const notice of notices) wordFor(notice[0]).notices.push(notice);
  if (holder && state.length <= LONGEST_GUESS) {
    wordFor(holder).row = { key, version, state, expiresAt, reservedUntil: 0 };
  }
  if (words.size === 0) return undefined;

  const payloads: Record<string, string> = {};
  for (const [instance, word] of words) {
    const payload = JSON.stringify(word);
    payloads[channelOf(instance)] = payload.length <= LONGEST_PAYLOAD ? payload : '';
  }
  return payloads;
}

/** Undefined for an empty payload, and for one that is not ours. */
export function readPayload(payload: string): Word | undefined {
  try {
    const word: Word = JSON.parse(payload);
    return word.notices.every(Array.isArray) ? word : undefined;
  } catch {
    return undefined;
  }
}
