import { InvalidArgumentError, program } from 'commander';

export interface Options {
  readonly workload?: string;
  readonly store?: string;
  readonly contender?: string;
  readonly ours?: boolean;
  readonly rounds?: number;
  readonly roundMs?: number;
  readonly quick?: boolean;
  readonly profile?: boolean;
  readonly verbose?: boolean;
  readonly record?: boolean;
  readonly publish?: boolean;
}

/** Whether a filter, which is a list of patterns with commas between, lets the name through. */
export function matches(filter: string | undefined, name: string, anywhere = false): boolean {
  if (filter === undefined) return true;
  const pattern = filter.replaceAll(',', '|').replaceAll('*', '.*');
  return new RegExp(anywhere ? pattern : `^(${pattern})$`, 'i').test(name);
}

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

export function parseOptions(known: string[]): { suites: string[]; options: Options } {
  program
    .name('npm run bench --')
    .argument('[suites...]', `${known.join(', ')}, or "all" for all but the soak (default: redis)`)
    .option('-w, --workload <names>', 'only these workloads, such as "spread,hot*"')
    .option('-s, --store <names>', 'only these stores')
    .option('-c, --contender <names>', 'only the peers whose names contain one of these')
    .option('--ours', 'no peers')
    .option('--rounds <count>', 'rounds for each median', count)
    .option('--round-ms <ms>', 'the length of a round', count)
    .option('-q, --quick', 'one peer at one setting, short rounds, small sizes, and a recovery grace of 1 s')
    .option('--profile', 'after each race, write a CPU profile of one of our processes, and print its top')
    .option('-v, --verbose', 'print each screening round, and every peer')
    .option('--record', 'save the figures in bench/results.json, and rewrite docs/benchmarks.md and its chart')
    .option('--publish', 'run nothing: only rewrite the page and the chart from bench/results.json')
    .parse();
  const options = program.opts<Options>();
  const named = program.args.length > 0 ? program.args : ['redis'];
  const suites = named.flatMap((name) => (name === 'all' ? known.filter((each) => each !== 'soak') : [name]));
  const unknown = suites.find((name) => !known.includes(name));
  if (unknown) program.error(`error: there is no suite "${unknown}". There are: ${known.join(', ')}`);
  const narrowing = Object.keys(options).find((key) => !['record', 'verbose', 'profile', 'rounds'].includes(key));
  if (options.record && narrowing) program.error(`error: only a whole suite is recorded, so not with "${narrowing}"`);
  return { suites: options.publish ? [] : suites, options };
}
