import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseAddress } from '../../src/address.ts';
import { memoryStore } from '../../src/index.ts';
import { openStore } from '../../src/stores/redis/open.ts';
import { Probe } from '../../src/testing/probe.ts';
import { stageOnRedis } from '../suites/on-redis.ts';
import { newName } from '../suites/stage.ts';

const fields = fc.constantFrom({}, {}, { wait: false }, { limit: Infinity }, { limit: 2 }, { id: 'x' });
const step = fc.record({
  type: fc.constantFrom('acquire', 'acquire', 'release', 'release', 'release again', 'renew', 'inspect'),
  name: fc.nat(2),
  pick: fc.nat(9),
  fields,
});
const batches = fc.array(fc.array(step, { maxLength: 8 }), { maxLength: 6, size: 'max' });

/** Asks for all the steps of each batch at once, and gives what they were answered. */
async function play(probe: Probe, script): Promise<unknown[]> {
  const { link } = probe;
  const names = [newName(), newName(), newName()];
  const [live, released, answers] = [[], [], []];
  const stateOf = async (claim, answer) => probe.accept(claim, await answer).state;
  const numberOf = ({ nonce }) => nonce.split('.')[1];
  async function take({ type, name, pick, fields }) {
    if (type === 'inspect') {
      const { holders, waiters } = await link.inspect(names[name], 100);
      return [...holders, ...waiters].map(numberOf).sort();
    }
    if (type === 'acquire') {
      live.push(probe.claim(names[name], fields));
      return stateOf(live.at(-1), link.acquire(live.at(-1)));
    }
    const among = type === 'release again' ? released : live;
    const claim = among[pick % among.length];
    if (!claim) return;
    if (type === 'renew') return stateOf(claim, link.renew(claim, true));
    if (type === 'release') released.push(...live.splice(live.indexOf(claim), 1));
    await link.release(claim);
  }
  for (const batch of script) answers.push(await Promise.all(batch.map(take)));
  return answers;
}

describe('a batch on Redis', () => {
  const { server } = stageOnRedis();

  test('is answered as if its steps were taken one by one, whichever take the short way', async () => {
    const store = await openStore(parseAddress(server().url), { recoveryGraceMs: 0 });
    const [redis, memory] = [new Probe(store, 'p', 30_000), new Probe(memoryStore(), 'p', 30_000)];
    const alike = fc.asyncProperty(batches, async (script) => {
      expect(await play(redis, script)).toEqual(await play(memory, script));
    });
    await fc.assert(alike, { seed: 1, numRuns: 600 }).finally(() => redis.close());
  });
});
