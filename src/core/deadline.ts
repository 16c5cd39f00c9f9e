/** The arithmetic of a lease: how much of it to count on, and when to renew it. */

const LONGEST_CHECK_IN_MS = 10_000;

/** The part of a lease that we count on: less 1% for the drift of the store's clock, and a little for a late timer. */
export function trusted(spanMs: number): number {
  return spanMs === Infinity ? spanMs : spanMs - spanMs * 0.01 - Math.min(spanMs * 0.1, 50);
}

/** A third of the span, so that a check-in may fail and be repeated in time. */
export function checkInInterval(spanMs: number): number {
  return Math.max(Math.floor(Math.min(spanMs / 3, LONGEST_CHECK_IN_MS)), 1);
}

/** Rounded down to a grid, so that leases taken at about the same time are renewed in one batch. */
export function nextCheckIn(sentAt: number, intervalMs: number, now: number): number {
  const gridMs = (intervalMs >> 4) + 1;
  return Math.max(Math.floor((sentAt + intervalMs) / gridMs) * gridMs, now + 1);
}
