import { createHash } from 'node:crypto';

/** Numbers from 0 up to 1 that depend only on the seed, which is any text. */
export function seeded(seed) {
  let state = createHash('sha256').update(String(seed)).digest().readUInt32LE();
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
}
