import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { StoreKind } from '../race/job.ts';
import { type Comparison, timesCompared } from '../report/results.ts';
import type { Servers } from '../servers.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const DRIVERS: Partial<Record<StoreKind, string>> = {
  file: process.getBuiltinModule('node:sqlite') ? 'node:sqlite' : '@photostructure/sqlite',
  postgres: 'pg',
  mysql: 'mysql2',
  zookeeper: 'node-zookeeper-client',
};

const USES: Record<string, (name: string) => string[]> = {
  exclusive: (name) => ['run', name, '--', 'true'],
  shared: (name) => ['run', '-s', name, '--', 'true'],
  permits: (name) => ['run', '--limit', '5', name, '--', 'true'],
  once: (name) => ['once', name, '--keep', '1s', '--', 'true'],
  list: () => ['ls'],
};

async function timeNode(args: string[], env: object = {}): Promise<number> {
  const start = performance.now();
  await promisify(execFile)(process.execPath, args, { cwd: ROOT, env: { ...process.env, ...env }, timeout: 30_000 });
  return performance.now() - start;
}

/** A whole run of the command, against a script that loads the same driver and runs `true`, with no lock at all. */
export async function compareCommand({ name, site }: Servers, rounds: number): Promise<Comparison[]> {
  if (site.kind === 'memory') return [];
  const script = `require('${DRIVERS[site.kind] ?? '@redis/client'}'); require('child_process').spawn('true')`;
  const query = new URLSearchParams(site.options as Record<string, string>);
  const env = { LOCKSTEAD_URL: query.size > 0 ? `${site.url}?${query}` : site.url };
  const bare: number[] = [];
  const uses = Object.entries(USES).map(([workload, args]) => ({ workload, args, times: [] as number[] }));
  for (let round = 0; round < rounds; round++) {
    bare.push(await timeNode(['-e', script]));
    for (const { args, times } of uses) times.push(await timeNode(['dist/cli.cjs', ...args(`command${round}`)], env));
  }
  return uses.map(({ workload, times }) =>
    timesCompared({ store: name, workload, through: 'command' }, times, 'loading the driver', bare),
  );
}
