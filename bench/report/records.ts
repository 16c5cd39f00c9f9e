import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem, type } from 'node:os';
import type { Results } from './results.ts';

export interface Recorded extends Results {
  readonly date: string;
  readonly commit: string;
  readonly machine: string;
  readonly seconds: number;
}

const FILE = new URL('../results.json', import.meta.url);

/** The latest recorded run of each suite. */
export function readRecords(): Record<string, Recorded> {
  return existsSync(FILE) ? JSON.parse(readFileSync(FILE, 'utf8')) : {};
}

export function record(suite: string, results: Results, seconds: number): void {
  const cpu = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}`;
  const recorded: Recorded = {
    date: new Date().toISOString().slice(0, 10),
    commit: execFileSync('git', ['rev-parse', '--short', 'HEAD'], { encoding: 'utf8' }).trim(),
    machine: `${cpu}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}, Node ${process.versions.node}`,
    seconds,
    ...results,
  };
  const json = JSON.stringify({ ...readRecords(), [suite]: recorded }, (_, value) =>
    typeof value === 'number' ? Number(value.toPrecision(5)) : value,
  );
  // A line for each row, so that a diff shows what changed.
  writeFileSync(FILE, `${json.replace(/\{"(store|label|where|date)":/g, '\n$&')}\n`);
}
