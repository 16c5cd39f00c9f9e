import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Code } from '../../../src/stores/redis/protocol.ts';
import { Election } from '../../../src/stores/redlock/election.ts';
import { OVERHANG_MS } from '../../../src/stores/redlock/protocol.ts';

// The races that these rules close are too narrow to stage on servers, so the nodes' answers are given by hand.
beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Whether one permit of two wins in one round, if the nodes say after `ms` that they have these other votes. */
function wins(others: number[], ms = 0): boolean {
  const nodes = [0, 1, 2].map((index) => ({ index, isPrompt: () => true, patienceMs: () => 1_000 }));
  const quorum = { nodes, clock: { propose: () => 1 } };
  const election = new Election(quorum, { weight: 1, limit: 2, turns: 1 }, 1, performance.now());
  vi.advanceTimersByTime(ms);
  for (const [index, load] of others.entries()) election.poll.answer(Code.yes + load, nodes[index]);
  return election.won;
}

test('one round needs every node, since three permits that each ask two may each see only one other', () => {
  expect([wins([0, 1, 0]), wins([0, 1]), wins([0, 1, 1])]).toEqual([true, false, false]);
});

test("one round must end before a holder's votes could have moved past it", () => {
  expect([wins([0, 0, 0], OVERHANG_MS - 1), wins([0, 0, 0], OVERHANG_MS)]).toEqual([true, false]);
});
