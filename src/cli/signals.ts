import { spawn } from 'node:child_process';

const PASSED = ['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGUSR1', 'SIGUSR2', 'SIGALRM'] as const;

/** Calls `listener` in place of each signal's default action, for the rest of the process's life. */
export function onSignals(listener: (signal: NodeJS.Signals) => void): void {
  for (const signal of PASSED) process.on(signal, listener);
}

/** Signals a process, or the group `-pid`. Answers whether there was one that we may signal. */
export function send(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

/**
 * A bystander in our process group, which a signal to the whole group kills. The function that is returned dismisses
 * it, and answers whether that happened.
 */
function startWitness(): () => Promise<boolean> {
  const witness = spawn('/bin/sh', ['-c', 'trap "exit 1" QUIT; read -r line'], { stdio: ['pipe', 'ignore', 'ignore'] });
  const hit = new Promise<boolean>((resolve) => {
    witness.on('exit', (code) => resolve(code !== 0)).on('error', () => resolve(false));
  });
  witness.stdin?.on('error', () => {});
  return () => {
    witness.stdin?.end('\n');
    return hit;
  };
}

export interface Relay {
  pass(signal: NodeJS.Signals): void;
  end(): Promise<unknown>;
}

/**
 * Passes each signal on to the command exactly once. A command in our process group has already had whatever was sent
 * to the group, such as Ctrl-C, and many programs take a second one as "quit without cleaning up".
 */
export function startRelay(pid: number, sharesGroup: boolean): Relay {
  let dismiss = sharesGroup ? startWitness() : undefined;
  let ended = false;
  return {
    async pass(signal) {
      if (ended) return;
      const answer = dismiss?.();
      dismiss &&= startWitness();
      // The group `-pid` exists only if the command has since left ours, and so has missed the signal.
      const target = (await answer) ? -pid : pid;
      if (!ended) send(target, signal);
    },
    async end() {
      ended = true;
      await dismiss?.();
    },
  };
}
