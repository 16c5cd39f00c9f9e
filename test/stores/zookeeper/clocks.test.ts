import fc from 'fast-check';
import { expect, test } from 'vitest';
import { firstToken, replaceIfWorn } from '../../../src/stores/zookeeper/session/counter.ts';
import { Trust } from '../../../src/stores/zookeeper/session/trust.ts';

test('trust never passes the expiry at a leader that hears of the session only at its pings', () => {
  const timeoutMs = 4_000;
  const pingMs = timeoutMs / 4;
  const gaps = fc.array(fc.record({ gapMs: fc.nat(1_500), write: fc.boolean() }), { maxLength: 40, size: 'max' });
  const property = fc.property(fc.nat(pingMs - 1), gaps, (firstPingAt, requests) => {
    const trust = new Trust();
    trust.connected(0, timeoutMs);
    const touches = [0];
    for (const { gapMs, write } of requests) {
      const now = touches.at(-1) + gapMs;
      touches.push(now);
      if (write) trust.wrote(now, now, false);
      else trust.answered(now, now);
      // The follower is cut off at this very moment.
      const lastPingAt = firstPingAt + Math.floor((now - firstPingAt) / pingMs) * pingMs;
      expect(trust.until).toBeLessThanOrEqual((touches.findLast((at) => at <= lastPingAt) ?? 0) + timeoutMs);
    }
  });
  fc.assert(property, { seed: 1 });
});

test('steady heartbeats keep more than half of the timeout ahead, and reads alone move nothing', () => {
  const trust = new Trust();
  trust.connected(0, 10_000);
  for (let now = 0; now <= 60_000; now += 1_000) {
    trust.wrote(now, now + 5, false);
    expect(trust.until - now).toBeGreaterThan(6_500);
  }
  const { until } = trust;
  for (let now = 61_000; now <= 80_000; now += 1_000) trust.answered(now, now + 5);
  expect(trust.until).toBe(until);
});

test('a worn token counter is replaced only when its successor is sure to start higher', () => {
  const time = (ms) => Buffer.from(ms.toString(16).padStart(16, '0'), 'hex');
  const madeAt = Date.UTC(2030, 0);
  const stat = (version, ageMs) => ({ version, ctime: time(madeAt), mtime: time(madeAt + ageMs) });
  const DAY_MS = 86_400_000;
  expect(replaceIfWorn('/t', stat(1_000, 30 * DAY_MS))).toEqual([]);
  expect(replaceIfWorn('/t', stat(2 ** 30 + 1, DAY_MS / 2))).toEqual([]);
  expect(replaceIfWorn('/t', stat(2 ** 30 + 1, DAY_MS))).toHaveLength(2);
  const successor = { version: 1, ctime: time(madeAt + DAY_MS) };
  expect(firstToken('/t', successor)).toBeGreaterThan(firstToken('/t', stat(2 ** 30 + 1, DAY_MS)));
  expect(() => firstToken('/t', stat(-(2 ** 31), DAY_MS))).toThrow(/run out/);
});
