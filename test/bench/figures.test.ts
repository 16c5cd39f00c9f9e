import { expect, test } from 'vitest';
import { figuresOf, median } from '../../bench/race/figures.ts';

const tally = ({ waits = [], ...rest }) => ({
  inTime: 0,
  finished: 0,
  endedAt: 1_000,
  cutOff: false,
  holds: [],
  ...rest,
  waits: Float64Array.from(waits),
});

test('a median takes the middle, or the mean of the middle two', () => {
  expect([median([10, 2, 9]), median([10, 1, 2, 4]), median([])]).toEqual([9, 3, Number.NaN]);
});

test('percentiles are over the waits of all processes together', () => {
  const quick = tally({ waits: Array(98).fill(1) });
  const starved = tally({ waits: [900, 50] });
  expect(figuresOf([quick, starved], 0, 1_000, 0)).toMatchObject({
    'median wait': 1,
    'p99 wait': 50,
    'longest wait': 900,
  });
});

test('throughput loses neither to idle stragglers nor to cycles that were half done at the end', () => {
  const throughput = (fields, durationMs) => figuresOf([tally(fields)], 0, durationMs, 0).throughput;
  expect(throughput({ inTime: 100, finished: 110, endedAt: 2_000 }, 500)).toBe(200);
  expect(throughput({ inTime: 0, finished: 256, endedAt: 1_000 }, 500)).toBe(256);
  expect(throughput({ finished: 1_000, endedAt: 250 }, 0)).toBe(4_000);
});

test('a hand-off is only between different processes', () => {
  const one = tally({
    holds: [
      [0, 10],
      [11, 20],
    ],
  });
  const other = tally({ holds: [[25, 30]] });
  expect(figuresOf([one, other], 0, 1_000, 0)['hand-off']).toBe(5);
});
