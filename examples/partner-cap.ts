// A partner allows five calls at a time, from the whole fleet. A bulk call counts as three.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'lockstead';

await using locks = await connect(process.env.LOCKSTEAD_URL ?? 'memory:');

let load = 0;
let peak = 0;

function callPartner(weight: number): Promise<void> {
  return locks.withLock('partner-api', { limit: 5, weight }, async ({ signal }) => {
    load += weight;
    peak = Math.max(peak, load);
    // As with fetch(url, { signal }): the call is abandoned if its permits are lost.
    await sleep(20, undefined, { signal }).finally(() => {
      load -= weight;
    });
  });
}

const calls = await Promise.all(Array.from({ length: 40 }, (_, i) => callPartner(i % 10 === 9 ? 3 : 1)));

console.log(`${calls.length} calls made; the partner saw at most ${peak} at a time`);
