import type { Reading } from '../report/results.ts';
import type { Servers } from '../servers.ts';

const BATCH = 64;
const BATCHES = 500;

/** The least that any batched lock with the recipe's keys asks of Redis: no queue, token, clock or recovery check. */
const LEAST = `
local names, ids = unpack(cjson.decode(ARGV[1]))
if ARGV[2] == 'take' then
  for i, name in ipairs(names) do redis.call('SET', name, ids[i], 'NX', 'PX', '10000') end
  return
end
for i, value in ipairs(redis.call('MGET', unpack(names))) do assert(value == ids[i]) end
redis.call('DEL', unpack(names))`;

/** Counts only the time inside the script, and so neither the network nor the client. */
export async function floorOn({ data }: Servers): Promise<Reading> {
  const sha = await data.send('SCRIPT', 'LOAD', LEAST);
  await data.send('CONFIG', 'RESETSTAT');
  const calls = Array.from({ length: BATCHES }, (_, batch) => {
    const numbers = Array.from({ length: BATCH }, (_, index) => batch * BATCH + index);
    const steps = JSON.stringify([numbers.map((each) => `floor-${each}`), numbers.map((each) => `id-${each}`)]);
    return ['take', 'free'].map((what) => data.send('EVALSHA', sha, 0, steps, what));
  });
  await Promise.all(calls.flat());
  const [, micros] = /cmdstat_evalsha:calls=\d+,usec=(\d+)/.exec(await data.send('INFO', 'commandstats')) ?? [];
  return { label: 'a cycle of the least batched script', unit: 'µs', value: Number(micros) / (BATCH * BATCHES) };
}
