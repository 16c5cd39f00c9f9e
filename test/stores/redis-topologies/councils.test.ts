import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { clusterCouncil } from '../../../src/stores/redis/connections/failover/cluster-council.ts';
import { sentinelCouncil } from '../../../src/stores/redis/connections/failover/sentinel-council.ts';
import { Witnesses } from '../../../src/stores/redis/connections/failover/witnesses.ts';

describe('the word of the Sentinels', () => {
  const at = (port: number, host = '10.0.0.1') => ({ host, port });
  const process = { runId: 'run', startedBy: -60_000 };
  const usual = { primary: at(1), runId: 'run', runIdAgeMs: 5_000, troubled: false, peers: [at(2), at(3)] };
  /** The reports were asked for at 30, 20, 10 and so on. */
  const vouchedAt = (views: object[], identity = process, listed = 1) => {
    const reports = views.map((view, i) => ({ sentAt: 30 - 10 * i, view: { id: `${i}`, ...usual, ...view } }));
    return sentinelCouncil('mymaster').judge(reports, listed).seats[0]?.vouchedAt(identity) ?? -Infinity;
  };

  test('counts from the oldest report that a majority needs', () => {
    expect(vouchedAt([{}, {}, {}])).toBe(20);
    expect(vouchedAt([{}, { troubled: true }, {}])).toBe(10);
    expect(vouchedAt([{}, { primary: at(9), runId: 'new' }, {}])).toBe(10);
  });

  test('needs most of all the Sentinels that any of them knows, or that were listed', () => {
    expect(vouchedAt([{}])).toBe(-Infinity);
    expect(vouchedAt([{}, { peers: [2, 3, 4, 5].map((port) => at(port)) }])).toBe(-Infinity);
    expect(vouchedAt([{ peers: [] }], process, 3)).toBe(-Infinity);
    expect(vouchedAt([{ peers: [] }])).toBe(30);
  });

  test('is for another process only if they have none on record, or it has just started at the same IP address', () => {
    const [old, young] = [-60_000, -1_000].map((startedBy) => ({ runId: 'other', startedBy }));
    const byName = { primary: at(1, 'redis.internal') };
    expect(vouchedAt([{}, {}], old)).toBe(-Infinity);
    expect(vouchedAt([{}, {}], young)).toBe(20);
    expect(vouchedAt([byName, byName], young)).toBe(-Infinity);
    expect(vouchedAt([{ runId: '' }, { runId: '' }], old)).toBe(20);
  });
});

test('a Sentinel has one vote whatever its addresses, and those that have gone are forgotten in the end', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => vi.useRealTimers());
  const at = (host: string) => ({ host, port: 1 });
  const routeTo = ({ host }) => ({ label: `${host}:1` });
  const viewOf = (id: string, peers: string) => ({
    id,
    primary: at('primary'),
    runId: 'run',
    peers: [...peers].map(at),
  });
  let answers = { seed: viewOf('a', 'bc'), alias: viewOf('a', 'bc') };
  const question = async (_, host) => answers[host] ?? Promise.reject(new Error('gone'));
  const routes = { seeds: ['seed', 'alias'].map(at).map(routeTo), witness: routeTo };
  const witnesses = new Witnesses(routes, { ...sentinelCouncil('mymaster'), question }, () => {});
  const isVouched = async () => {
    for (let round = 0; round < 3; round++) {
      witnesses.ask(true);
      await new Promise(setImmediate);
      witnesses.judge();
    }
    return witnesses.judge().seats[0]?.vouchedAt({ runId: 'run' }) === performance.now();
  };

  expect(await isVouched()).toBe(false);
  answers = { ...answers, b: viewOf('b', 'ac'), c: viewOf('c', 'ab') };
  expect(await isVouched()).toBe(true);
  answers = { seed: viewOf('x', 'yz'), y: viewOf('y', 'xz') };
  vi.advanceTimersByTime(1_000);
  expect(await isVouched()).toBe(false);
  vi.advanceTimersByTime(60_000);
  expect(await isVouched()).toBe(true);
});

describe('the word of a Cluster', () => {
  const usual = { a: 'master 1 0-99', b: 'master 2 100-199 [150->-c]', c: 'master 3 200-16383', r: 'slave 1' };
  const promoted = { a: 'master,fail 1', r: 'master 4 0-99' };

  /** What each witness says differently from `usual`. They were asked at 30, 20, 10 and so on. */
  async function judge(changes: Record<string, object>) {
    const reports = Object.entries(changes).map(async ([witness, change], i) => {
      const lines = Object.entries({ ...usual, ...change }).map(([id, text]) => {
        const [flags, epoch, ...slots] = text.split(' ');
        const address = `10.0.0.1:${id.charCodeAt(0)}@1`;
        return [id, address, id === witness ? `myself,${flags}` : flags, '-', 0, 0, epoch, 'connected', ...slots].join(
          ' ',
        );
      });
      return { sentAt: 30 - 10 * i, view: await clusterCouncil.question({ send: async () => lines.join('\n') }, '') };
    });
    const { seats, owners } = clusterCouncil.judge(await Promise.all(reports), 1);
    const ids = seats.map(({ key }) => key[0]);
    const vouched = Object.fromEntries(seats.map((seat, i) => [ids[i], seat.vouchedAt({ nodeId: ids[i] })]));
    return { seats, vouched, ownerOf: (slot: number) => ids[owners[slot]] };
  }

  test('needs most primaries, and a replica has no vote', async () => {
    expect((await judge({ a: {}, r: {} })).vouched.a).toBe(-Infinity);
    expect((await judge({ a: {}, r: {}, b: {} })).vouched).toEqual({ a: 10, b: 10, c: 10 });
    expect((await judge({ a: {}, b: { a: 'master,fail 1 0-99' } })).vouched.a).toBe(-Infinity);
  });

  test('is not for another node at the same address', async () => {
    expect((await judge({ a: {}, b: {} })).seats[0].vouchedAt({ nodeId: 'x' })).toBe(-Infinity);
  });

  test('unseats a replaced primary at once, whatever it says, and seats its successor only by a majority', async () => {
    expect((await judge({ a: {}, b: promoted, c: {} })).vouched).toEqual({ r: -Infinity, b: 10, c: 10 });
    expect((await judge({ a: {}, b: promoted, c: promoted })).vouched.r).toBe(10);
  });

  test('gives a moved slot to the higher epoch, and an unclaimed one to nobody', async () => {
    const { ownerOf, seats } = await judge({
      b: { a: 'master 1 1-99' },
      c: { a: 'master 1 1-99', c: 'master 3 150 200-16383' },
    });
    expect([0, 1, 149, 150, 151, 16_383].map(ownerOf)).toEqual([undefined, 'a', 'b', 'c', 'b', 'c']);
    expect(seats.map(({ lastSlot }) => lastSlot)).toEqual([99, 199, 16_383]);
  });
});
