import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Lock } from '../types.ts';
import { EXIT, Failure, statusOf } from './exit.ts';
import { onSignals, send, startRelay } from './signals.ts';
import { quote, say } from './terminal.ts';
import { Watchdog } from './watchdog.ts';

/** How long what a command leaves behind, such as a `tee` with output still to write, gets to end by itself. */
const LINGER_MS = 1000;

export type Command = readonly [program: string, ...args: string[]];

function hasTerminal(): boolean {
  try {
    closeSync(openSync('/dev/tty', 'r'));
    return true;
  } catch {
    return false;
  }
}

function whyNotStarted(error: NodeJS.ErrnoException, program: string): Error {
  const { code, syscall } = error;
  if (!syscall) return error;
  return code === 'ENOENT'
    ? new Failure(EXIT.notFound, `command not found: ${quote(program)}`)
    : new Failure(EXIT.cannotRun, `cannot run ${quote(program)}: ${code === 'EACCES' ? 'permission denied' : code}`);
}

async function outlast(anyLeft: () => boolean | Promise<boolean>): Promise<boolean> {
  const deadline = performance.now() + LINGER_MS;
  while (await anyLeft()) {
    if (performance.now() > deadline) return false;
    await sleep(20);
  }
  return true;
}

/**
 * Runs a command under a lock that is held, and resolves to its exit status. It settles only when the command and its
 * children have gone, so the lock may then be released.
 */
export async function supervise(lock: Lock, [program, ...args]: Command): Promise<number> {
  // A name of its own for each run, so that a nested run does not replace the outer one's mark.
  const mark = `LOCKSTEAD_RUN_${process.pid}_${lock.token}`;
  const env = { ...process.env, LOCKSTEAD_NAME: lock.name, LOCKSTEAD_TOKEN: String(lock.token), [mark]: '1' };
  // A group of its own is the surest way to find a command's children, but Node gives one only with a new session,
  // which would cost the command its terminal.
  const detached = !hasTerminal();

  // The watchdog is there first: from the command's first instant, our death stops it.
  let watchdog = new Watchdog(lock, mark);
  let child: ChildProcess;
  try {
    lock.assertHeld();
    child = spawn(program, args, { stdio: 'inherit', env, detached });
    if (child.pid === undefined) await once(child, 'spawn');
  } catch (error) {
    watchdog.order('leave');
    throw whyNotStarted(error as NodeJS.ErrnoException, program);
  }
  const pid = child.pid as number;
  watchdog.order(`watch ${pid}`);

  const relay = startRelay(pid, !detached);
  onSignals(relay.pass);
  lock.signal.addEventListener('abort', () => watchdog.order('stop all'));
  const watched = watchdog.gone.then(async (finished) => {
    if (finished) return true;
    watchdog = new Watchdog(lock, mark);
    watchdog.order(`watch ${pid}`);
    watchdog.order('stop all');
    await watchdog.gone;
    return false;
  });

  const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals | null];
  const relayEnded = relay.end();
  // A command that was killed had no chance to stop its children, so daemons go too.
  const tidy = !signal && (await outlast(() => (detached ? send(-pid, 0) && watchdog.probe() : watchdog.probe())));
  const overdue = watchdog.stopped;
  watchdog.order(tidy ? 'leave' : signal ? 'stop all' : 'stop left');
  const [finished] = await Promise.all([watched, relayEnded]);

  if (!finished) throw new Failure(EXIT.lost, 'the command was stopped, because its watchdog process was killed');
  lock.assertHeld();
  if (overdue || (tidy && watchdog.stopped)) {
    throw new Failure(EXIT.lost, `lock ${quote(lock.name)} was not renewed in time, so the command was stopped`);
  }
  if (!signal && watchdog.stopped) say('stopped what the command left running; start a daemon with setsid');
  return signal ? statusOf(signal) : (code as number);
}
