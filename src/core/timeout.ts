import { LockTimeoutError } from '../errors.ts';
import type { StoredClaim } from '../store.ts';
import type { Engine } from './engine.ts';
import { errand } from './errand.ts';
import { isOutage, unavailable } from './failure.ts';
import type { Line } from './line.ts';
import { claimInfo } from './state.ts';

/** How long a store may be silent before a wait that ran out is blamed on it, unless it is known to be slower. */
const PATIENCE_MS = 200;
const HOLDERS_SHOWN = 3;

/**
 * Rejects with the error for a wait that ran out. It asks the store who holds the name, which also tells contention
 * from an outage: a store that froze after it had queued the claim looks just like a holder who is slow.
 */
export async function explainTimeout(line: Line, waitedMs: number, silentMs: number): Promise<never> {
  const { engine, name } = line;
  const patienceMs = Math.max(PATIENCE_MS, 2 * engine.roundTripMs) - silentMs;
  if (line.trouble !== undefined || patienceMs <= 0) throw unavailable(waitedMs, line.trouble);

  line.probe ??= errand(engine, () => engine.link.inspect(name, HOLDERS_SHOWN), patienceMs).finally(() => {
    line.probe = undefined;
  });
  const queue = await line.probe.catch((error: Error) => {
    throw isOutage(error) ? unavailable(waitedMs, error.cause) : error;
  });
  const holders = queue.holders.slice(0, HOLDERS_SHOWN);
  if (holders.length === 0 && !line.answered) throw unavailable(waitedMs, undefined);

  const who = holders.map((holder) => describe(engine, holder)).join('; ') || 'others until just now';
  const message = `Waited ${Math.round(waitedMs)} ms for lock ${JSON.stringify(name)}, which is held by ${who}`;
  const hint = holders.some((holder) => holder.nonce.startsWith(engine.noncePrefix))
    ? '. If this call is nested inside that hold, it waits for itself: restructure it, or set reentrant: true'
    : '';
  throw new LockTimeoutError(message + hint, name, holders.map(claimInfo));
}

function describe(engine: Engine, holder: StoredClaim): string {
  if (holder.foreign) return holder.ownId ? `${holder.foreign} (id ${JSON.stringify(holder.id)})` : holder.foreign;
  const ours = holder.nonce.startsWith(engine.noncePrefix) || holder.owner === engine.processName;
  const since = new Date(holder.since).toISOString();
  return `${ours ? 'this very process, ' : ''}${JSON.stringify(holder.owner)} (id ${JSON.stringify(holder.id)}, since ${since})`;
}
