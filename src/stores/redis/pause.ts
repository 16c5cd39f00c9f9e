import type { Answer, StoreContext } from '../../store.ts';
import type { Report } from './batcher.ts';

const CAUSES = {
  started: 'Redis started a moment ago',
  promoted: 'This Redis server was promoted from a replica',
  evicted: 'Redis has evicted keys (set maxmemory-policy to noeviction)',
};

/** Turns a recovery grace into answers, and into one warning for each pause. */
export class Pauses {
  private readonly context: StoreContext;
  private readonly graceMs: number;
  /** Pauses that follow one another with no real gap count as one. */
  private beganAt = 0;
  private endsAt = -Infinity;

  constructor(context: StoreContext, graceMs: number) {
    this.context = context;
    this.graceMs = graceMs;
  }

  /** Throws for a server that keeps evicting: that is an outage, and no longer a pause with an end. */
  answer({ pauseMs, pauseCause }: Report): Answer {
    const why = `${CAUSES[pauseCause ?? 'started']} and may have forgotten locks that are still held`;
    const message = `${why}, so no new lock is granted for ${(pauseMs / 1000).toFixed(1)} s`;
    const now = performance.now();
    if (now > this.endsAt) {
      this.beganAt = now;
      this.context.warn('RECOVERY_GRACE', `${message}. In development, recoveryGraceMs: 0 turns this off`);
    }
    this.endsAt = now + pauseMs + Math.min(this.graceMs, 1000);
    if (pauseCause === 'evicted' && now - this.beganAt > 1.5 * this.graceMs) {
      throw new Error('Redis keeps evicting keys, so no lock on it is safe. Set maxmemory-policy to noeviction');
    }
    return { state: 'paused', retryMs: pauseMs + 1, cause: new Error(message) };
  }
}
