import { expect, test } from 'vitest';
import { check } from './check.ts';
import { fencedCounter } from './counter.ts';

let tokens = 0;
const hold = (from, to, rest = {}) => ({
  client: 'A',
  name: 'x',
  weight: 1,
  limit: 1,
  token: ++tokens,
  from,
  to,
  ...rest,
});
const reader = { limit: Infinity };
const kinds = (holds, notes = [], faults = []) => check({ holds, notes, faults }).map(({ kind }) => kind);

test('holds may follow each other, and overlap where names differ or the limit has room', () => {
  expect(kinds([hold(0, 1), hold(1, 2), hold(1.5, 3, { name: 'y' })])).toEqual([]);
  expect(kinds([hold(0, 5, reader), hold(1, 5, { limit: 4, weight: 2 }), hold(2, 5, { limit: 4, token: 1 })])).toEqual(
    [],
  );
});

test('an overlap is found: of writers, of a writer and a reader, and over the strictest limit', () => {
  expect(kinds([hold(0, 2), hold(1.999, 3)])).toEqual(['overlap']);
  expect(kinds([hold(0, 9, reader), hold(1, 2, reader), hold(3, 4)])).toEqual(['overlap']);
  expect(kinds([hold(0, 9, { limit: 2 }), hold(1, 9, { limit: 5 }), hold(2, 9, { limit: 5 })])).toEqual(['overlap']);
});

test('a token must be above that of every earlier hold that conflicts with it', () => {
  expect(kinds([hold(0, 1, { token: 5 }), hold(1, 2, { token: 5 })])).toEqual(['token']);
  const readers = [hold(0, 1, { ...reader, token: 9 }), hold(1, 2, { ...reader, token: 3 })];
  expect(kinds(readers)).toEqual([]);
  expect(kinds([...readers, hold(2, 3, { token: 7 })])).toEqual(['token']);
});

test('a job that succeeded may run again only after harm to a server', () => {
  const runs = [hold(0, 1), hold(5, 6, { client: 'B' })];
  const ran = [{ client: 'A', at: 2, type: 'ran', detail: 'x' }];
  expect(kinds(runs)).toEqual([]);
  expect(kinds(runs, ran, [{ target: 'A', from: 2, to: 3 }])).toEqual(['repeat']);
  expect(kinds(runs, ran, [{ target: 'server', from: 2, to: 3 }])).toEqual([]);
});

test('the counter refuses a superseded token, and shows an update that was lost', () => {
  const counter = fencedCounter();
  for (const token of [1, 2]) counter.answer('read', token);
  for (const token of [1, 2, 2]) counter.answer('write', token, 1);
  expect(counter).toMatchObject({ refused: 1, writes: 2, value: 1 });
});
