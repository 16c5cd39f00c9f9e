export const SLOTS = 16_384;

/** One byte of CRC-16/XMODEM, the checksum by which a Cluster places keys. */
function mix(crc: number, byte: number): number {
  let x = (crc >> 8) ^ byte;
  x ^= x >> 4;
  return ((crc << 8) ^ (x << 12) ^ (x << 5) ^ x) & 0xffff;
}

function checksum(text: string): number {
  let crc = 0;
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    if (unit > 127) return checksumOfBytes(Buffer.from(text));
    crc = mix(crc, unit);
  }
  return crc;
}

function checksumOfBytes(bytes: Buffer): number {
  let crc = 0;
  for (let i = 0; i < bytes.length; i++) crc = mix(crc, bytes[i] as number);
  return crc;
}

/** What decides a key's slot: the text between its first `{` and the next `}` if there is any, or else all of it. */
export function hashedPart(key: string): string {
  const open = key.indexOf('{');
  const close = open < 0 ? -1 : key.indexOf('}', open);
  return close > open + 1 ? key.slice(open + 1, close) : key;
}

let lastKey = '';
let lastSlot = 0;

/** Each step asks twice in a row: for its primary, and for its tag. */
export function slotOf(key: string): number {
  if (key !== lastKey) {
    lastKey = key;
    lastSlot = checksum(hashedPart(key)) % SLOTS;
  }
  return lastSlot;
}

const LETTERS = [...'abcdefghijklmnopqrstuvwxyz'];
const tags = new Array<string | undefined>(SLOTS);
/** How many first three letters have been tried, each with every fourth. */
let stems = 0;

/**
 * The alphabetically first tag of four small letters that maps to the slot. Stored keys contain it, so every process
 * and every version must choose the same one.
 */
export function tagOfSlot(slot: number): string {
  while (tags[slot] === undefined) {
    const stem = [26 * 26, 26, 1].map((place) => LETTERS[Math.floor(stems / place) % 26]).join('');
    const crc = checksum(stem);
    for (const last of LETTERS) tags[mix(crc, last.charCodeAt(0)) % SLOTS] ??= `{${stem}${last}}`;
    stems++;
  }
  return tags[slot];
}
