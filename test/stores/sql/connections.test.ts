import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Connections } from '../../../src/stores/sql/connections.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const after = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));
const lenderOf = (take) => ({ take, giveBack: vi.fn(), discard: vi.fn(), survives: () => false });

async function outcomeOf(step) {
  const outcome = step.catch((error) => error.message);
  await vi.advanceTimersByTimeAsync(3500);
  return outcome;
}

test('a database whose commits are slow, and whose reads are not, is still usable', async () => {
  const connections = new Connections(
    lenderOf(() => after(1, {})),
    10_000,
  );
  const outcomes = [];
  for (const ms of [3000, 1, 3000]) outcomes.push(await outcomeOf(connections.use(() => after(ms, 'done'))));
  expect(outcomes).toEqual(['no reply came in 2000 ms', 'done', 'done']);
});

test('giving up on a busy pool keeps our place in its queue, and leaks no connection', async () => {
  const lender = lenderOf(() => after(3000, {}));
  const connections = new Connections(lender, 10_000);
  const use = () => connections.use(async () => 'done');
  const outcome = use().catch(use);
  await vi.advanceTimersByTimeAsync(6000);
  expect(await outcome).toBe('done');
  expect(lender.giveBack).toHaveBeenCalledTimes(2);
});

test('one silence is enough to get rid of all idle connections, used by us or not', async () => {
  const idle = [{}, {}, {}];
  const lender = lenderOf(async () => idle.pop() ?? after(5, { fresh: true }));
  const connections = new Connections(lender, 10_000);
  const use = () => connections.use(({ fresh }) => (fresh ? after(1, 'done') : new Promise(() => {})));
  expect(await outcomeOf(use().catch(use))).toBe('done');
  expect(lender.discard).toHaveBeenCalledTimes(3);
});
