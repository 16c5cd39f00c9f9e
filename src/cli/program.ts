import { Command as Commander, InvalidArgumentError, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { doctor } from './doctor.ts';
import { formatDuration, parseDuration } from './durations.ts';
import { EXIT, Failure } from './exit.ts';
import { list, revoke, show } from './look.ts';
import { run, runOnce } from './run.ts';
import type { Command } from './supervise.ts';
import { withLocks } from './with-locks.ts';

const DAY_MS = 86_400_000;

const EXAMPLES = `
Examples:
  export LOCKSTEAD_URL=redis://127.0.0.1:6379
  lockstead run deploy -- ./deploy.sh production    # wait, then run
  lockstead run -n backup -c 'pg_dump app > a.sql'  # give up if it is busy
  lockstead run --limit 3 encode -- ./encode a.mov  # at most three at once
  lockstead once report --keep 1h -- ./report.sh    # on one host of many
  lockstead ls                                      # who holds what
  lockstead revoke deploy                           # stop a stuck holder

Durations: 500ms, 90s, 1.5m, 2h, 1d. A bare number is seconds.
Exit status: the command's own, or 1 busy, 64 bad usage, 69 store unavailable,
70 other failure, 75 lock lost, 126 cannot run, 127 not found.`;

const duration = (leastMs: number, mostMs: number) => (text: string) => {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError('Write a duration such as 500ms, 90s, 1.5m or 2h.');
  if (ms >= leastMs && ms <= mostMs) return ms;
  throw new InvalidArgumentError(`It must be from ${formatDuration(leastMs)} to ${formatDuration(mostMs)}.`);
};

const integer = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
};

/** Without `--`, the `-s` of `run x ls -s` would be taken for ours, and the lock would quietly be shared. */
function commandOf(argv: readonly string[], words: readonly string[], script: string | undefined): Command {
  const [program, ...args] = words;
  if (script !== undefined && program === undefined) return ['/bin/sh', '-c', script];
  const afterDashes = argv.includes('--') ? argv.length - argv.indexOf('--') - 1 : 0;
  if (script === undefined && program && words.length <= afterDashes) return [program, ...args];
  throw new Failure(EXIT.usage, "give one NAME and then either -- COMMAND... or -c 'STRING'");
}

/** Throws a `Failure` or an error of the library's for any status but 0. */
export async function runProgram(argv: readonly string[]): Promise<void> {
  const program = new Commander('lockstead')
    .description('Run commands under a distributed lock, and see who holds what.')
    .addOption(new Option('--store <url>', 'redis://host:6379, file:locks.db, ...').env('LOCKSTEAD_URL'))
    .version(manifest.version)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => {} })
    .addHelpText('afterAll', EXAMPLES)
    .exitOverride(({ exitCode, code, message }) => {
      const line = code === 'commander.help' ? '' : message.replace(/^error: /, '').replace('\n(', ' (');
      throw exitCode === 0 ? new Failure(0) : new Failure(EXIT.usage, line);
    });

  const runner = (name: string, description: string) =>
    program
      .command(name)
      .description(description)
      .usage('[options] <name> -- <command...>')
      .argument('<name>')
      .argument('[command...]')
      .option('-c, --command <string>', 'run this with /bin/sh, in place of -- <command...>')
      .option('-n, --nonblock', 'give up at once if the lock is busy')
      .option('-w, --wait <duration>', 'give up after this long (default: never)', duration(0, 3650 * DAY_MS))
      .option('-E, --conflict-exit-code <code>', 'the exit status on giving up (default: 1)', integer(0, 255))
      .option('--ttl <duration>', 'how long a dead holder keeps the lock (default: 10s)', duration(500, 30 * DAY_MS));

  runner('run', 'run a command while holding a lock')
    .addOption(new Option('-s, --shared', 'share the lock with other readers').conflicts(['exclusive', 'limit']))
    .option('-x, --exclusive', 'hold it alone (the default)')
    .option('--limit <count>', 'let this many hold it at once', integer(1, 1_000_000))
    .action(async (name, words, flags) => {
      await run(name, commandOf(argv, words, flags.command), { ...program.opts(), ...flags });
    });

  runner('once', 'run a command on just one of the hosts that try')
    .requiredOption('--keep <duration>', 'how long a success counts, from its start', duration(1, 3650 * DAY_MS))
    .action(async (name, words, flags) => {
      await runOnce(name, commandOf(argv, words, flags.command), { ...program.opts(), ...flags });
    });

  const reporter = (usage: string, description: string) =>
    program.command(usage).description(description).option('--json', 'print JSON', false);

  reporter('ls [prefix]', 'list the locks in use, the most contended first').action((prefix, { json }) =>
    withLocks(program.opts(), (locks) => list(locks, prefix ?? '', json)),
  );
  reporter('show <name>', "show a lock's holders and waiters").action((name, { json }) =>
    withLocks(program.opts(), (locks) => show(locks, name, json)),
  );
  program
    .command('revoke <name>')
    .description('take a lock away from its holders')
    .option('--id <id>', 'only the holder with this id, as `show` prints it')
    .option('--force', 'hand over at once, while the holder may still be working')
    .action((name, flags) => withLocks(program.opts(), (locks) => revoke(locks, name, flags)));
  reporter('doctor', 'check the store, and say how to mend each problem').action(({ json }) =>
    doctor(program.opts(), json),
  );

  await program.parseAsync(argv, { from: 'user' });
}
