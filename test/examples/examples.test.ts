import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROOT } from '../package/compile.ts';
import { startRedis } from '../support/redis.ts';

let redis: Awaited<ReturnType<typeof startRedis>>;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());
const redisUrl = () => `${redis.url}?recoveryGraceMs=0`;

async function tsx(file, args, url?) {
  const options = { cwd: ROOT, env: { ...process.env, LOCKSTEAD_URL: url }, timeout: 50_000 };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ['--import=tsx', `examples/${file}`, ...args],
    options,
  );
  return stdout;
}

describe.for(['memory', 'Redis'])('on %s', (store) => {
  const linesOf = async (file) => (await tsx(file, [], store === 'Redis' ? redisUrl() : undefined)).trim().split('\n');

  test('each friend cuts a price once, down to the floor', async () => {
    expect(await linesOf('price-cut.ts')).toEqual([
      '800 cuts from 2000 taps',
      '200 of 200 orders are at 60, cut by four different friends',
    ]);
  });

  test('transfers keep the total, and overdraw no account', async () => {
    const [made, total] = await linesOf('transfer.ts');
    expect(made).toMatch(/^[1-9]\d of 60 transfers made; balances: \d+, \d+, \d+$/);
    expect(total).toBe('total: 300');
  });

  test('the nightly job fails on one host, and then runs on one', async () => {
    const outcomes = (await linesOf('nightly-job.ts')).map((line) => /failed|sent 42|nothing/.exec(line)?.[0]);
    expect(outcomes.sort()).toEqual(['failed', 'nothing', 'nothing', 'sent 42']);
  });

  test('workers lead one after another', async () => {
    const term = (name) => [`${name} leads, and anyone can see {"name":"${name}"}`, `${name} steps down`];
    expect(await linesOf('elected-worker.ts')).toEqual(['worker 1', 'worker 2', 'worker 3'].flatMap(term));
  });

  test('the partner sees its limit and no more', async () => {
    expect(await linesOf('partner-cap.ts')).toEqual(['40 calls made; the partner saw at most 5 at a time']);
  });

  test('a shutdown finishes the running job, refuses the rest and exits', async () => {
    const lines = await linesOf('graceful-shutdown.ts');
    expect(lines.slice(0, 2)).toEqual(['job 1 started', 'shutting down']);
    expect(lines.slice(2, 4).sort()).toEqual(['job 2 goes back on its queue', 'job 3 goes back on its queue']);
    expect(lines.slice(4)).toEqual(['job 1 finished', 'closed']);
  });
});

describe('the flash sale', { timeout: 60_000 }, () => {
  test.for(['file', 'redis'])('sells exactly 100 cars on %s, and oversells with no lock', async (store) => {
    const output = await tsx('flash-sale/main.ts', store === 'redis' ? ['--store', redisUrl()] : []);
    const row = (label) => new RegExp(`^${label} +(\\d+) +(\\d+)$`, 'm').exec(output).slice(1).map(Number);
    expect(output).toContain(`Processes: 4. Store: ${store}`);
    expect(output).toContain('2000/2000 buyers');
    expect([row('sold')[0], row('oversold')[0], row('wrongly refused')[0]]).toEqual([100, 0, 0]);
    expect(row('oversold')[1]).toBeGreaterThan(0);
  });

  test('says what is wrong with a store, and not its password', async () => {
    const failure = await tsx('flash-sale/main.ts', ['--store', 'reddis://:hunter2@127.0.0.1']).catch((error) => error);
    expect(failure.code).toBe(1);
    expect(failure.stderr).toMatch(/^url must start with .*\nUsage: .*\n$/);
    expect(failure.stdout + failure.stderr).not.toContain('hunter2');
  });
});
