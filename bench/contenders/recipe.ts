// SET NX PX, a script that deletes the key if it is still ours, and a jittered pause between tries.
import { hash, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Redis } from 'ioredis';
import { type Job, type Locker, TTL_MS } from '../race/job.ts';
import { jittered } from './jitter.ts';
import { ioredisClients, nodeRedisSender } from './redis-clients.ts';

const RELEASE = "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0";
const SHA = hash('sha1', RELEASE);
const TTL = String(TTL_MS);

interface Commands {
  set(name: string, id: string): Promise<unknown>;
  release(name: string, id: string): Promise<unknown>;
}

async function commands(job: Job): Promise<Commands> {
  if (job.setting.client === 'node-redis') {
    const send = await nodeRedisSender(job.site);
    // In a Cluster of three, these keys are on different primaries, and so each comes to know the script.
    for (const key of ['a', 'b', 'c']) await send(key, ['EVAL', RELEASE, '1', key, '']);
    return {
      set: (name, id) => send(name, ['SET', name, id, 'PX', TTL, 'NX']),
      release: (name, id) => send(name, ['EVALSHA', SHA, '1', name, id]),
    };
  }
  const client = (await ioredisClients(job))[0] as Redis & Pick<Commands, 'release'>;
  client.defineCommand('release', { lua: RELEASE, numberOfKeys: 1 });
  return { set: (name, id) => client.set(name, id, 'PX', TTL, 'NX'), release: (name, id) => client.release(name, id) };
}

export async function open(job: Job): Promise<Locker> {
  const { set, release } = await commands(job);
  return {
    async take(name, work) {
      const id = randomUUID();
      while (!(await set(name, id))) await sleep(jittered(job));
      await work();
      await release(name, id);
    },
  };
}
