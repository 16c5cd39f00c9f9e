import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { countHolders } from '../../src/rule.ts';
import { Probe } from '../../src/testing/probe.ts';
import type { Fixture } from '../support/fixture.ts';
import { until } from '../support/until.ts';
import { deployed } from './deployed.ts';

const share = fc.oneof(
  fc.constant({ weight: 1, limit: 1 }),
  fc.constant({ weight: 1, limit: Infinity }),
  fc
    .integer({ min: 2, max: 5 })
    .chain((limit) => fc.record({ weight: fc.integer({ min: 1, max: limit }), limit: fc.constant(limit) })),
  fc.record({ weight: fc.constant(1), limit: fc.integer({ min: 2, max: 5 }) }),
);
const acquire = fc.record({
  type: fc.constant('acquire'),
  by: fc.nat(1),
  share,
  wait: fc.constantFrom(true, true, true, false),
  id: fc.constantFrom(undefined, 'x', 'y'),
  turns: fc.constantFrom(1, 3, 1_000),
});
const onClaim = fc.record({
  type: fc.constantFrom('release', 'release', 'release', 'repeat', 'renew', 'revoke', 'force', 'hand-over'),
  pick: fc.nat(20),
});
const mixed = (maxLength: number) => fc.array(fc.oneof(acquire, onClaim), { maxLength, size: 'max' });
/** Starts with more holders, or more waiters, than Redis keeps in one string. */
const crowded = fc
  .tuple(fc.constantFrom(1, 20, Infinity), acquire, mixed(16))
  .map(([limit, first, rest]) => [...Array(14).fill({ ...first, share: { weight: 1, limit }, wait: true }), ...rest]);
const steps = fc.oneof({ arbitrary: mixed(30), weight: 5 }, crowded);

/** Takes the steps on the store and on a plain array, and compares the two after each. */
async function compare(probes: Probe[], name: string, script): Promise<void> {
  let queue = [];
  const left = [];
  const holders = () => queue.slice(0, countHolders(queue.map(({ claim }) => claim)));
  const stateOf = (entry) => {
    if (!queue.includes(entry)) return 'gone';
    if (entry.revoked) return 'revoked';
    return holders().includes(entry) ? 'held' : 'waiting';
  };
  const remove = (entry) => {
    queue = queue.filter((each) => each !== entry);
    left.push(entry);
  };
  const shownAs = async ({ claim }) =>
    (await probes[0].link.inspect(name, 100)).holders.find(({ nonce }) => nonce === claim.nonce);
  // A store may pass a grant or a revocation on by a wake-up, so its owner can learn of it a little later.
  const expectState = (entry) =>
    expect.poll(() => entry.probe.renew(entry.claim), { interval: 5, timeout: 5_000 }).toBe(stateOf(entry));

  async function take(step) {
    if (step.type === 'acquire') {
      const { by, share, wait, id, turns } = step;
      const { claim, answer } = await probes[by].ask(name, { ...share, wait, id, turns });
      const entry = { probe: probes[by], claim };
      queue.push(entry);
      const state = stateOf(entry) === 'waiting' && !wait ? 'busy' : stateOf(entry);
      if (state === 'busy') remove(entry);
      return expect(answer.state).toBe(state);
    }
    const among = { release: queue, renew: [...queue, ...left], repeat: [...queue, ...left] }[step.type] ?? holders();
    const entry = among[step.pick % among.length];
    if (!entry) return;
    const { probe, claim } = entry;
    const state = stateOf(entry);
    if (step.type === 'release') {
      const wasHeld = await probe.link.release(claim);
      if (state !== 'waiting') expect(wasHeld).toBe(state === 'held');
      remove(entry);
    } else if (step.type === 'renew') {
      await expectState(entry);
    } else if (step.type === 'repeat') {
      if (state === 'gone') await probe.link.release(claim);
      else expect(probe.accept(claim, await probe.link.acquire(claim)).state).toBe(state);
    } else if (step.type !== 'hand-over') {
      expect(await probes[1].link.revoke(name, await shownAs(entry), step.type === 'force')).toBe(true);
      entry.revoked = true;
      if (step.type === 'force') remove(entry);
      else await expectState(entry);
    } else if (probe.link.resume && claim.id && state === 'held') {
      const heir = probes.find((each) => each !== probe);
      const next = heir.claim(name, { id: claim.id, weight: claim.weight, limit: claim.limit });
      expect(await probe.link.detach(claim)).toBe(true);
      expect(heir.accept(next, await heir.link.resume(next, claim.nonce)).state).toBe('held');
      expect(next.token).toBeGreaterThanOrEqual(claim.token + claim.turns);
      queue[queue.indexOf(entry)] = { probe: heir, claim: next };
      left.push(entry);
    }
  }

  const nonces = (claims) => claims.map((each) => (each.claim ?? each).nonce);
  try {
    for (const step of script) {
      const before = [...queue, ...left].filter(({ claim }) => claim.token);
      await take(step);
      for (const entry of holders().filter((each) => !before.includes(each))) {
        if (!entry.claim.token) await expectState(entry);
        for (const { claim } of before.filter((each) => left.includes(each))) {
          expect(entry.claim.token).toBeGreaterThanOrEqual(claim.token + claim.turns);
        }
      }
      const shown = await probes[0].link.inspect(name, 100);
      expect(nonces(shown.holders).sort()).toEqual(nonces(holders()).sort());
      expect(nonces(shown.waiters)).toEqual(nonces(queue.slice(holders().length)));
    }
  } finally {
    await Promise.all(queue.map(({ probe, claim }) => probe.link.release(claim)));
  }
}

/** Holds a store equal to the rule in src/rule.ts. SEED and RUNS try other scripts, and more of them. */
export function describeRule(fixture: Fixture, runs = 64): void {
  describe(fixture.name, () => {
    const deployment = deployed(fixture, 0);

    test('grants exactly what the rule admits', { timeout: 180_000 }, async () => {
      const probes = [
        new Probe(await deployment().store(), 'p', 30_000),
        new Probe(await deployment().store(), 'q', 30_000),
      ];
      let count = 0;
      const property = fc.asyncProperty(steps, (script) => compare(probes, `rule-${count++}`, script));
      // Several at once, so that the steps of different names share batches.
      const lanes = 8;
      const seed = Number(process.env.SEED ?? 1) * lanes;
      const numRuns = Math.ceil(Number(process.env.RUNS ?? runs) / lanes);
      try {
        for (const { link } of probes) await until(async () => (await link.ready()) ?? true);
        await Promise.all(
          Array.from({ length: lanes }, (_, lane) =>
            fc.assert(property, {
              seed: seed + lane,
              numRuns,
              interruptAfterTimeLimit: 120_000,
              markInterruptAsFailure: true,
            }),
          ),
        );
      } finally {
        await Promise.all(probes.map((probe) => probe.close()));
      }
    });
  });
}
