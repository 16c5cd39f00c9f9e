// The kinds of hold that a client takes. Each lane is one caller that runs again and again.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep, setImmediate as tick } from 'node:timers/promises';

const SHARED = { mode: 'shared' };

/** `hold(lock, options, work)` puts a hold on record while `work` runs. */
export function lanesOf({ locks, hold, note, ask, random, ttlMs, handOver, gentle }) {
  const pick = (choices) => choices[Math.floor(random() * choices.length)];
  const take = (name, options, work) => locks.withLock(name, options, (lock) => hold(lock, options, work));
  const briefly = () => sleep(random() * 10);
  const atOnce = gentle ? () => sleep(random() * 4) : tick;
  // Long enough that faults meet a holder in mid-work, and that it needs renewals.
  const atLength = () => sleep(random() * 2 * ttlMs);
  const either = () => (random() < 0.05 ? sleep(random() * ttlMs) : briefly());
  const times = (count, lane) => Array(count).fill(lane);

  return {
    hot: times(24, () => take('hot', undefined, atOnce)),
    spread: times(gentle ? 1 : 8, () => take(`spread:${Math.floor(random() * 200)}`, undefined, atOnce)),
    long: [0, 1, 2].map((index) => () => take(`long:${index}`, undefined, atLength)),

    // It writes without looking at `held`, as a process that is frozen just before its write does.
    counter: times(2, () =>
      locks.withLock('counter', (lock) =>
        hold(lock, undefined, async () => {
          const value = await ask('read', lock.token);
          await either();
          if (value !== undefined) await ask('write', lock.token, value + 1);
        }),
      ),
    ),

    options: times(2, async () => {
      const options = pick([
        { id: 'same' },
        { meta: { some: 'thing' } },
        { renew: false },
        { maxHoldMs: 20 },
        { waitMs: 30 },
        { signal: AbortSignal.timeout(Math.floor(random() * 30)) },
      ]);
      const lock = await (random() < 0.2 ? locks.tryAcquire('options') : locks.acquire('options', options));
      if (!lock) return briefly();
      await hold(lock, undefined, either);
      await lock.release();
    }),

    shared: times(3, () => take('shared', random() < 0.8 ? SHARED : undefined, either)),
    permits: times(3, () =>
      take('permits', pick([{ limit: 3 }, { limit: 3 }, { limit: 3, weight: 2 }, { limit: 4 }]), either),
    ),

    several: times(2, () =>
      locks.withLock(
        Array.from({ length: 3 }, () => `several:${pick([0, 1, 2, 3, 4])}`),
        (all) => {
          const work = either();
          return Promise.all(all.locks.map((lock) => hold(lock, undefined, () => work)));
        },
      ),
    ),

    // The parallel branches share their token, so they are on record under a name of their own, with none.
    reentrant: [
      () =>
        take('reentrant', undefined, () => {
          const branch = () =>
            locks.withLock('reentrant', (lock) => hold(lock, { name: 'reentrant:inner', token: 0 }, briefly));
          return Promise.allSettled([branch(), branch()]).then((outcomes) => {
            for (const { status, reason } of outcomes) if (status === 'rejected') throw reason;
          });
        }),
    ],

    handOver: times(handOver ? 1 : 0, async () => {
      await briefly();
      const [detached] = (await locks.inspect('hand-over')).holders.filter((holder) => holder.detached);
      const lock = await (detached
        ? locks.resume('hand-over', detached.id)
        : locks.tryAcquire('hand-over', { id: randomUUID() }));
      if (!lock) return;
      await hold(lock, undefined, either);
      await (random() < 0.7 ? lock.detach().finally(() => lock.release()) : lock.release());
    }),

    once: [
      async () => {
        // All clients fire the same job at about the same time, and a new one four times a second.
        const name = `once:${process.hrtime.bigint() / 250_000_000n}`;
        const { ran } = await locks.once(name, { keepMs: 60_000 }, (lock) => hold(lock, undefined, either));
        if (ran) note('ran', name);
        await sleep(100);
      },
    ],

    lead: [
      () => locks.lead('leader', { meta: process.pid }, (lock) => hold(lock, undefined, () => sleep(random() * ttlMs))),
    ],
  };
}
