import { readFileSync, writeFileSync } from 'node:fs';
import { drawChart } from './chart.ts';
import { type Recorded, readRecords } from './records.ts';
import { suiteTables } from './suite-tables.ts';

const PAGE = new URL('../../docs/benchmarks.md', import.meta.url);
const CHART = new URL('../../docs/benchmark.svg', import.meta.url);

function section(suite: string, recorded: Recorded | undefined): string {
  const command = `\`npm run bench -- ${suite}\``;
  if (!recorded) return `${command} has no recorded run.`;
  const { date, commit, machine, seconds } = recorded;
  return `${suiteTables(suite, recorded, true)}\n\n${command}: ${seconds} s on ${machine}; ${date}, commit ${commit}.`;
}

/** Rewrites what stands between each `<!-- suite: name -->` and its `<!-- end -->`. */
export function fillPage(page: string, records: Record<string, Recorded>): string {
  return page.replace(
    /<!-- suite: (\w+) -->.*?<!-- end -->/gs,
    (_, suite: string) => `<!-- suite: ${suite} -->\n\n${section(suite, records[suite])}\n\n<!-- end -->`,
  );
}

export function publish(): void {
  const records = readRecords();
  writeFileSync(PAGE, fillPage(readFileSync(PAGE, 'utf8'), records));
  if (records.redis) writeFileSync(CHART, drawChart(records.redis));
}
