import { connect } from '../connect.ts';
import type { Locks } from '../locks.ts';
import { formatDuration } from './durations.ts';
import { EXIT, Failure } from './exit.ts';
import { onTerminal, say } from './terminal.ts';

export interface StoreFlags {
  store?: string;
  /** Also bounds the time to connect. */
  wait?: number;
}

/** Even the shortest wait leaves this long to connect: it is about holders, and not about the network. */
const LEAST_CONNECT_MS = 1000;
const TICK_MS = 100;

/** Time is counted in ticks, so that the store is not blamed for a busy host that is slow to load its driver. */
function connectWithin(url: string, waitMs: number | undefined): Promise<Locks> {
  if (!waitMs) return connect(url);
  const ms = Math.max(waitMs, LEAST_CONNECT_MS);
  return new Promise((resolve, reject) => {
    let ticks = 0;
    const timer = setInterval(() => {
      if (++ticks * TICK_MS < ms) return;
      reject(new Failure(EXIT.unavailable, `the store did not answer within ${formatDuration(ms)}`));
    }, TICK_MS);
    connect(url)
      .then(resolve, reject)
      .finally(() => clearInterval(timer));
  });
}

/**
 * Connects for the length of `use`. Off a terminal, warnings are printed only if it fails: cron mails whatever a job
 * prints.
 */
export async function withLocks<T>({ store, wait }: StoreFlags, use: (locks: Locks) => Promise<T>): Promise<T> {
  if (!store) {
    throw new Failure(
      EXIT.usage,
      'no store: set LOCKSTEAD_URL, or pass --store redis://127.0.0.1:6379 or, for one host, --store file:locks.db',
    );
  }
  if (/^memory:/i.test(store)) {
    throw new Failure(EXIT.usage, 'memory: is not shared between processes; for one host, use --store file:locks.db');
  }
  const warnings: string[] = [];
  // With no listener of the instance's own, its warnings come here, those from while it connects included.
  process.removeAllListeners('warning').on('warning', ({ name, message }) => {
    if (name === 'ExperimentalWarning') return;
    if (onTerminal()) say(`warning: ${message}`);
    else warnings.push(`warning: ${message}`);
  });
  const locks = await connectWithin(store, wait);
  try {
    return await use(locks);
  } catch (error) {
    if (!(error instanceof Failure) || error.message) warnings.forEach(say);
    throw error;
  } finally {
    await locks.close();
  }
}
