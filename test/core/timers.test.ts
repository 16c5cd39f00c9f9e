import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Timers } from '../../src/core/timers.ts';
import { useFakeClock } from './scripted-store.ts';

useFakeClock();

test('each deadline fires once, on time, unless it was moved or cleared', () => {
  const change = fc.tuple(fc.nat(30), fc.option(fc.integer({ min: 1, max: 200 })));
  const property = fc.property(fc.array(change, { maxLength: 200, size: 'max' }), (changes) => {
    const timers = new Timers();
    const start = performance.now();
    const fired = [];
    const items = Array.from({ length: 31 }, (_, i) => ({
      at: 0,
      slot: -1,
      fire: (now) => fired.push([i, now - start]),
    }));
    for (const [i, afterMs] of changes)
      afterMs === null ? timers.clear(items[i]) : timers.set(items[i], start + afterMs);
    vi.advanceTimersByTime(300);
    const due = [...new Map(changes)].filter(([, afterMs]) => afterMs !== null);
    expect(fired.sort()).toEqual(due.sort());
  });
  fc.assert(property, { seed: 1 });
});
