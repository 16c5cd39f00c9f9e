import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { median } from './race/figures.ts';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const ROUNDS = 21;

const TIME_IMPORT = `
  const startedAt = performance.now();
  await import('lockstead');
  process.stdout.write(String(performance.now() - startedAt));`;

/** As CommonJS and with the shortest handshake: the quickest such script is the hardest to keep up with. */
const BARE_SCRIPT = `
  const options = { url: process.env.LOCKSTEAD_URL, RESP: 2, disableClientInfo: true, maintNotifications: 'disabled' };
  const client = require('@redis/client').createClient(options);
  client.connect().then(() => client.destroy());`;

export interface StartupFigure {
  label: string;
  value: number;
  unit: string;
  /** The most that is allowed. */
  limit?: number;
}

/** Medians over new processes, in interleaved rounds. The first round only warms the file cache. */
export async function measureStartup(redisUrl: string): Promise<StartupFigure[]> {
  const node = (...args: string[]) => {
    const env = { PATH: process.env.PATH, LOCKSTEAD_URL: redisUrl };
    const startedAt = performance.now();
    const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd: ROOT, env, encoding: 'utf8' });
    if (status !== 0) throw new Error(`node ${args.join(' ')} ended with ${status}: ${stderr}`);
    return { stdout, ms: performance.now() - startedAt };
  };
  const rounds = Array.from({ length: ROUNDS + 1 }, () => ({
    load: Number(node('--input-type=module', '--eval', TIME_IMPORT).stdout),
    bare: node('--eval', BARE_SCRIPT).ms,
    command: node('dist/cli.cjs', 'run', 'startup', '--', 'true').ms,
  })).slice(1);

  const figure = (label: string, of: (round: (typeof rounds)[number]) => number, limit?: number) => ({
    label,
    value: median(rounds.map(of)),
    unit: 'ms',
    limit,
  });
  return [
    figure("import 'lockstead'", ({ load }) => load, 15),
    figure('a bare script that loads the driver and connects', ({ bare }) => bare),
    figure('lockstead run x -- true', ({ command }) => command),
    figure('what the command adds to the bare script', ({ command, bare }) => command - bare, 50),
  ];
}
