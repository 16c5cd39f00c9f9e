// SET NX PX, a script that deletes the key if it is still ours, and a jittered pause between tries.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Job, type Locker, TTL_MS } from '../race/job.ts';
import { jittered } from './jitter.ts';
import { ioredisClients, nodeRedisClients } from './redis-clients.ts';

const RELEASE = "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0";
const TTL = String(TTL_MS);

interface Commands {
  set(name: string, id: string): Promise<unknown>;
  release(name: string, id: string): Promise<unknown>;
}

async function commands(job: Job): Promise<Commands | undefined> {
  if (job.setting.client === 'node-redis') {
    const [client] = await nodeRedisClients(job);
    const sha = String(await client?.scriptLoad(RELEASE));
    return (
      client && {
        set: (name, id) => client.sendCommand(['SET', name, id, 'PX', TTL, 'NX']),
        release: (name, id) => client.sendCommand(['EVALSHA', sha, '1', name, id]),
      }
    );
  }
  const [client] = await ioredisClients(job);
  client?.defineCommand('release', { lua: RELEASE, numberOfKeys: 1 });
  return (
    client && {
      set: (name, id) => client.set(name, id, 'PX', TTL, 'NX'),
      release: (name, id) => (client as unknown as Commands).release(name, id),
    }
  );
}

export async function open(job: Job): Promise<Locker> {
  const { set, release } = (await commands(job)) as Commands;
  return {
    async take(name, work) {
      const id = randomUUID();
      while (!(await set(name, id))) await sleep(jittered(job));
      await work();
      await release(name, id);
    },
  };
}
