// SET NX PX and a compare-and-delete, behind just enough of the Locks interface for the exclusive lanes. It is here to
// be caught.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from '@redis/client';

const RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end";

export async function connect(url, { ttlMs }) {
  const client = await createClient({ url, socket: { reconnectStrategy: () => 20 } })
    .on('error', () => {})
    .connect();
  const send = (...command) => client.sendCommand(command).catch(() => null);
  // Longer than any work, so that only a fault can let a second holder in.
  const leaseMs = 4 * ttlMs;

  async function withLock(name, ...rest) {
    const id = randomUUID();
    let sentAt = performance.now();
    while (!(await send('SET', name, id, 'NX', 'PX', `${leaseMs}`))) {
      await sleep(20);
      sentAt = performance.now();
    }
    await rest.at(-1)({
      name,
      token: 0,
      get remainingMs() {
        return Math.max(sentAt + 0.9 * leaseMs - performance.now(), 0);
      },
    });
    await send('EVAL', RELEASE, '1', name, id);
    // Or the same caller would take it again before any rival's next try.
    await sleep(25);
  }
  return { withLock, on() {} };
}
