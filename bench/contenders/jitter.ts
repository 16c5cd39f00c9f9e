import type { Job } from '../race/job.ts';

/**
 * The job's retry delay, give or take half. Peers with no jitter of their own get a new one for each lock: with one
 * fixed delay, a burst of callers retries in step, and the sale takes them many times as long.
 */
export function jittered({ setting: { delayMs = 10 } }: Job): number {
  return Math.round(delayMs * (0.5 + Math.random()));
}
