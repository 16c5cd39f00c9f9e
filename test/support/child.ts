import { fileURLToPath } from 'node:url';
import type { LockOptions } from '../../src/types.ts';
import { startProcess } from './processes.ts';
import { until } from './until.ts';

const MAIN = fileURLToPath(new URL('child-main.js', import.meta.url));

/** `at` is on the clock of `machineNow`. */
export interface ChildEvent {
  type: string;
  at: number;
  name?: string;
  token?: number;
  reason?: string;
}

/** A process with its own `connect(url, options)` on the built package. It can be frozen, thawed and killed. */
export async function startChild(url: string, options: object = {}) {
  const running = startProcess(process.execPath, [MAIN, JSON.stringify([url, options])], {
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    serialization: 'advanced',
  });
  const events: ChildEvent[] = [];
  const calls = new Map();
  let count = 0;
  const answer = () => {
    const answered = new Promise((resolve, reject) => calls.set(count++, { resolve, reject }));
    // A test may kill a child in mid-call and never look at the answer.
    answered.catch(() => {});
    return answered;
  };
  running.child.on('message', ({ event, call, value, error }) => {
    if (event) events.push(event);
    else if (error) calls.get(call).reject(Object.assign(new Error(), error));
    else calls.get(call).resolve(value);
  });
  running.exited.then((end) => {
    for (const { reject } of calls.values()) reject(new Error(`The child ended with ${end}\n${running.output}`));
  });
  await answer();

  /**
   * Runs `script({ locks, held, emit, now }, ...args)` in the child. It is sent as text, so it can use nothing from
   * around it. `held` is a Map for what must last from call to call, and `emit(type, detail)` adds to `events`.
   */
  const run = (script, ...args) => {
    running.child.send({ call: count, source: String(script), args });
    return answer();
  };
  return Object.assign(running, {
    /** `acquired`, `released`, `lost`, `warning`, and what scripts emit. */
    events,
    run,
    event: (type: string, name?: string) =>
      until(() => events.find((event) => event.type === type && (name === undefined || event.name === name))),
    /** Resolves to `{ id, token, at }` at the grant, and keeps the lock in `held` under its name. */
    acquire: (name: string, options: LockOptions = {}) =>
      run(
        async ({ locks, held, now }, name, options) => {
          const lock = await locks.acquire(name, options);
          held.set(name, lock);
          return { id: lock.id, token: lock.token, at: now() };
        },
        name,
        options,
      ),
    release: (name: string) => run(({ held }, name) => held.get(name).release(), name),
    holds: (name: string) => run(({ held }, name) => held.get(name).held, name),
    /** Closes its instance, and resolves to its exit code: only the library could now keep it alive. */
    async close() {
      await run(({ locks }) => locks.close());
      running.child.disconnect();
      return running.exited;
    },
  });
}

export type Child = Awaited<ReturnType<typeof startChild>>;
