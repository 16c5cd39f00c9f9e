import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';
import { EXIT } from './exit.ts';

/** Control characters, line separators, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;

/** The escapes are JSON's, so JSON text stays valid and means the same. */
export function printable(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Unlike `process.stderr.isTTY`, this opens no stream, which would make the command's own pipe non-blocking. */
export const onTerminal = (): boolean => isatty(2);

/**
 * On exit Node puts back the terminal's settings as they were when it started, unless the terminal has been closed. In
 * the background, or before a pager, those were another program's, and the shell would be left with no echo.
 */
export function leaveTerminalAlone(): void {
  const terminals = [0, 1, 2].filter(isatty);
  process.on('exit', () => terminals.forEach(closeSync));
}

export const quote = (text: string): string => JSON.stringify(text);

/** A reader that has gone, as in `lockstead ls | head`, is no error of ours, and must not cost a command its lock. */
function write(stream: NodeJS.WriteStream, text: string): void {
  if (stream.listenerCount('error') === 0) {
    stream.on('error', ({ code }) => {
      if (code !== 'EPIPE') process.exitCode ||= EXIT.failed;
    });
  }
  stream.write(text);
}

/** One line on standard error. A mistyped argument may be quoted in it, so anything like a URL's password is hidden. */
export function say(message: string): void {
  write(process.stderr, `lockstead: ${printable(message.replace(/:\/\/[^\s]*@/g, '://***@'))}\n`);
}

export function print(line: string): void {
  write(process.stdout, `${printable(line)}\n`);
}

export function printTable(rows: readonly (readonly string[])[]): void {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  // One long name would otherwise push every other row off the screen.
  const pad = (cell: string, column: number) => cell.padEnd(Math.min(widths[column] ?? 0, 60));
  write(process.stdout, cells.map((row) => `${row.map(pad).join('  ').trimEnd()}\n`).join(''));
}
