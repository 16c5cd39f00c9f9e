import type { Locks } from '../locks.ts';
import type { Lock, LockOptions } from '../types.ts';
import { formatDuration } from './durations.ts';
import { EXIT, Failure, statusOf } from './exit.ts';
import { onSignals } from './signals.ts';
import { type Command, supervise } from './supervise.ts';
import { onTerminal, quote, say } from './terminal.ts';
import { type StoreFlags, withLocks } from './with-locks.ts';

export interface RunFlags extends StoreFlags {
  nonblock?: boolean;
  conflictExitCode?: number;
  ttl?: number;
  shared?: boolean;
  limit?: number;
}

/** A shorter wait is over before anyone could read about it. */
const ANNOUNCE_AFTER_MS = 200;
const LEAST_WAIT_MS = 100;

async function announceWait(locks: Locks, name: string, stillWaiting: () => boolean): Promise<void> {
  const { now, holders } = await locks.inspect(name);
  const [first] = holders;
  if (!first || !stillWaiting()) return;
  const others = holders.length > 1 ? ` and ${holders.length - 1} more` : '';
  const holder = first.foreign ?? `${first.owner} (for ${formatDuration(now - first.since)})`;
  say(`waiting for ${quote(name)}, held by ${holder}${others}`);
}

type Take = (locks: Locks, options: LockOptions, job: (lock: Lock) => Promise<void>) => Promise<unknown>;

/** What `run` and `once` share: the wait, which a signal cancels, and then the command. */
function guard(name: string, command: Command, flags: RunFlags, take: Take): Promise<unknown> {
  return withLocks(flags, async (locks) => {
    const cancel = new AbortController();
    onSignals((signal) => cancel.abort(new Failure(statusOf(signal))));
    const wantedMs = flags.nonblock ? 0 : (flags.wait ?? Infinity);
    // A wait that is too short for a round trip would give up on a lock that is free.
    const waitMs = wantedMs < LEAST_WAIT_MS ? 0 : wantedMs;

    let waiting = true;
    if (onTerminal()) {
      // If the store cannot say who holds it, the wait itself fails with the reason.
      const announce = () => waiting && announceWait(locks, name, () => waiting).catch(() => {});
      setTimeout(announce, ANNOUNCE_AFTER_MS).unref();
    }
    try {
      return await take(locks, { waitMs, ttlMs: flags.ttl, signal: cancel.signal }, async (lock) => {
        waiting = false;
        cancel.signal.throwIfAborted();
        const status = await supervise(lock, command);
        if (status !== 0) throw new Failure(status);
      });
    } catch (error) {
      const { code, message } = error as { code?: string; message: string };
      if (code !== 'LOCK_TIMEOUT') throw error;
      // As with flock, a busy lock is no news for cron's mail.
      throw new Failure(flags.conflictExitCode ?? EXIT.no, onTerminal() ? message : '');
    } finally {
      waiting = false;
    }
  });
}

export function run(name: string, command: Command, flags: RunFlags): Promise<unknown> {
  const kind: LockOptions = flags.shared ? { mode: 'shared' } : { limit: flags.limit };
  return guard(name, command, flags, (locks, options, job) => locks.withLock(name, { ...options, ...kind }, job));
}

export function runOnce(name: string, command: Command, flags: RunFlags & { keep: number }): Promise<unknown> {
  return guard(name, command, flags, async (locks, options, job) => {
    const { ran } = await locks.once(name, { ...options, keepMs: flags.keep }, job);
    if (!ran && onTerminal()) say(`${quote(name)} has already run, so the command was skipped`);
  });
}
