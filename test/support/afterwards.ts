import { spawn } from 'node:child_process';

/**
 * Runs a command once this process has ended, however it ends: a shell waits on a pipe that only we hold open.
 * Returns a function that calls it off.
 */
export function afterwards(...command: string[]): () => void {
  const shell = spawn('sh', ['-c', 'read _ || "$@"', 'sh', ...command], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.unref();
  shell.stdin.unref();
  shell.stdin.on('error', () => {});
  return () => shell.stdin.end('\n');
}
