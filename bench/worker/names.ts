import type { Workload } from '../race/job.ts';

/** From 1 to 100,000, with rank k about 1/k as likely as the first. */
function zipf(): number {
  return Math.floor(100_000 ** Math.random());
}

/** With the round's id and a rank, just within the 255 characters of the shortest peer's limit. */
const LONG_PATH = 'tenant/eu-west/订单/'.repeat(12);

export function nameSource(kind: Workload['names'], id: string): () => string {
  const own = `${id}-${process.pid}-`;
  let count = 0;
  switch (kind) {
    case 'fresh':
      return () => own + count++;
    case 'one':
      return () => id;
    case 'zipf':
      return () => `${id}-${zipf()}`;
    case 'long':
      return () => `${id}-${LONG_PATH}${zipf()}`;
  }
}
