export const STOCK_ROWS = 1_000;

/** The row of the `stock` table that a skewed name stands for. */
export function rowOf(name: string): number {
  return Number(name.slice(name.lastIndexOf('-') + 1)) % STOCK_ROWS;
}
