// The same flash sale twice: under a lock, and with none. The lock itself is in shop.ts.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { type Result, runSale } from './sale.ts';

const BUYERS = 2000;
const CARS = 100;
const USAGE = 'Usage: npm start [-- --store URL], with a URL such as redis://127.0.0.1:6379';

function progressBar(title: string): (served: number) => void {
  let quarters = 0;
  return (served) => {
    const line = `${title.padEnd(14)} [${'#'.repeat((30 * served) / BUYERS).padEnd(30)}] ${served}/${BUYERS} buyers`;
    const reached = Math.floor((4 * served) / BUYERS);
    if (process.stdout.isTTY) process.stdout.write(`\r${line}${served === BUYERS ? '\n' : ''}`);
    else if (reached > quarters) console.log(line);
    quarters = reached;
  };
}

function printResults(locked: Result, unlocked: Result): void {
  const row = (label: string, ...cells: unknown[]) =>
    console.log(label.padEnd(16) + cells.map((cell) => String(cell).padStart(16)).join(''));
  const both = (label: string, figure: (result: Result) => unknown) => row(label, figure(locked), figure(unlocked));
  const ms = (value = 0) => `${value.toFixed(0)} ms`;
  console.log();
  row('', 'with the lock', 'with no lock');
  both('sold', ({ sold }) => sold);
  both('oversold', ({ oversold }) => oversold);
  both('wrongly refused', ({ wronglyRefused }) => wronglyRefused);
  both('time', ({ timeMs }) => ms(timeMs));
  for (const percent of [50, 90, 99]) {
    both(`wait p${percent}`, ({ waitsMs }) => ms(waitsMs[Math.ceil((waitsMs.length * percent) / 100) - 1]));
  }
}

async function main(folder: string): Promise<void> {
  const { values } = parseArgs({ options: { store: { type: 'string' }, help: { type: 'boolean', short: 'h' } } });
  if (values.help) return console.log(USAGE);
  const url = values.store ?? pathToFileURL(join(folder, 'locks.db')).href;
  // Only the scheme is shown: the rest may hold a password.
  const [scheme = ''] = /^[\w+]*(?=:)/.exec(url.toLowerCase()) ?? [];
  // No other process can see the memory store.
  const processes = scheme === 'memory' ? 1 : 4;
  console.log(`Flash sale: ${CARS} cars, ${BUYERS} buyers at once. Processes: ${processes}. Store: ${scheme}\n`);

  const warned = new Set<string>();
  const onWarning = (message: string) => {
    const kind = message.replace(/\d/g, '');
    if (!warned.has(kind)) console.error(message);
    warned.add(kind);
  };
  const plan = { folder, processes, buyers: BUYERS, cars: CARS, onWarning };
  const locked = await runSale({ ...plan, url, onProgress: progressBar('With the lock') });
  const unlocked = await runSale({ ...plan, url: undefined, onProgress: progressBar('With no lock') });
  printResults(locked, unlocked);
  if (locked.sold !== CARS || locked.wronglyRefused > 0) process.exitCode = 1;
}

const folder = mkdtempSync(join(tmpdir(), 'flash-sale-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
process.on('SIGINT', () => process.exit(130));
await main(folder).catch((error) => {
  console.error(`${error.message}\n${USAGE}`);
  process.exitCode = 1;
});
