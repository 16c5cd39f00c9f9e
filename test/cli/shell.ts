import { findProgram } from '../support/programs.ts';
import { until } from '../support/until.ts';
import { BIN, start } from './lockstead.ts';

/** An interactive shell on a pseudo-terminal, in which `lockstead` is a command. */
export async function startShell(url: string, env = {}) {
  const script = await findProgram('script', 'bsdutils');
  const settings = { SHELL: '/bin/sh', PS1: 'prompt> ', TERM: 'dumb', NODE: process.execPath, BIN, ...env };
  const shell = start(url, script, ['-qfc', 'exec sh -i', '/dev/null'], settings);
  let seen = 0;
  const terminal = {
    ...shell,
    press: (keys: string) => shell.stdin.write(keys),
    type: (line: string) => shell.stdin.write(`${line.replace(/\blockstead /g, '"$NODE" "$BIN" ')}\n`),
    /** Waits for text that comes after the last that was waited for. */
    async sees(pattern: RegExp) {
      const match = await until(() => pattern.exec(shell.printed.stdout.slice(seen))).catch(() => {
        throw new Error(`The terminal never showed ${pattern}:\n${shell.printed.stdout}`);
      });
      seen += match.index + match[0].length;
      return match;
    },
  };
  await terminal.sees(/prompt> /);
  return terminal;
}
