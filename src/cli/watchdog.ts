import { spawn } from 'node:child_process';
import type { Lock } from '../types.ts';
import { EXIT, Failure } from './exit.ts';
import { send } from './signals.ts';
import { WATCHDOG_SCRIPT } from './watchdog-script.ts';

const seconds = (ms: number): string => (Math.max(ms, 0) / 1000).toFixed(3);

/**
 * The end of a lease that is not being renewed: SIGTERM, then `graceMs`, SIGKILL, then `marginMs`, and the lease is
 * over. Together they stay well short of the two thirds that a healthy lease always has left.
 */
function schedule(leaseMs: number): { graceMs: number; marginMs: number } {
  return {
    graceMs: Math.min(leaseMs * 0.15, 10_000),
    marginMs: Math.min(Math.max(leaseMs / 10, 150), leaseMs / 4, 10_000),
  };
}

/**
 * A process that stops the command unless it keeps hearing how long the lock will last. It does all the stopping, so
 * a loss, a silent store and a frozen or killed lockstead all take one path.
 */
export class Watchdog {
  /** Whether it has found processes to stop. */
  stopped = false;
  /** Resolves to true when it has done its work and gone, and to false if it was killed. */
  readonly gone: Promise<boolean>;
  readonly #orders: NodeJS.WritableStream;
  readonly #lock: Lock;
  #onAnswer: ((left: boolean) => void) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #leaseMs = 0;
  #deadline = 0;

  constructor(lock: Lock, mark: string) {
    // The script is not an argument, so that it is no part of what `ps` shows or `pkill -f` matches.
    const shell = spawn('/bin/sh', ['-c', 'eval "$WATCHDOG"'], {
      cwd: '/',
      detached: true,
      env: { WATCHDOG: WATCHDOG_SCRIPT, MARK: mark, LC_ALL: 'C', PATH: `/usr/bin:/bin:${process.env.PATH}` },
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    shell.on('error', () => {});
    if (shell.pid === undefined) throw new Failure(EXIT.failed, 'could not start /bin/sh, which watches the command');
    shell.stdin.on('error', () => {});
    let over = false;
    shell.stdout.setEncoding('latin1').on('data', (text: string) => {
      // Each answer is one short write, so none is split.
      for (const answer of text.split('\n')) {
        if (answer === 'stopping') this.stopped = true;
        else if (answer === 'left' || answer === 'clear') this.#onAnswer?.(answer === 'left');
        else if (answer === 'over') over = true;
      }
      if (over) shell.stdin.end();
    });
    // What is left of a watchdog that was killed must not act beside its replacement.
    shell.on('exit', () => shell.signalCode && send(-(shell.pid as number), 'SIGKILL'));
    this.gone = new Promise((resolve) => {
      shell.on('close', () => {
        clearTimeout(this.#timer);
        this.#onAnswer?.(false);
        resolve(over);
      });
    });
    this.#orders = shell.stdin;
    this.#lock = lock;
    this.#report();
  }

  order(line: `watch ${number}` | 'stop all' | 'stop left' | 'leave'): void {
    this.#write(line);
  }

  /** Whether the command has left processes behind in its process group. */
  probe(): Promise<boolean> {
    return new Promise((resolve) => {
      this.#onAnswer = resolve;
      if (!this.#write('probe')) resolve(false);
    });
  }

  #write(line: string): boolean {
    if (!this.#orders.writable) return false;
    this.#orders.write(`${line}\n`);
    return true;
  }

  #report(): void {
    const { remainingMs } = this.#lock;
    const deadline = performance.now() + remainingMs;
    // The lease may be shorter than the ttl: a store can limit how long it is trusted.
    this.#leaseMs = Math.max(this.#leaseMs, remainingMs);
    if (remainingMs > 0 && Math.abs(deadline - this.#deadline) > 10) {
      const { graceMs, marginMs } = schedule(this.#leaseMs);
      this.#deadline = deadline;
      this.#write(`alarm ${seconds(remainingMs - graceMs - marginMs)} ${seconds(graceMs)}`);
    }
    this.#timer = setTimeout(() => this.#report(), Math.min(Math.max(this.#leaseMs / 30, 10), 1000));
  }
}
