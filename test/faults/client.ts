import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { machineNow } from '../support/clock.ts';
import type { Fault, Route } from '../support/fixture.ts';
import { type Running, startProcess } from '../support/processes.ts';
import type { fencedCounter } from './counter.ts';

const MAIN = fileURLToPath(new URL('client-main.js', import.meta.url));

interface Setting {
  label: string;
  folder: string;
  route: Route & { redirects?: Record<number, number> };
  /** For client-main.js. */
  settings: { seed: string; options: { ttlMs: number } };
  counter: ReturnType<typeof fencedCounter>;
  crashed(output: string): void;
}

/** A client process, started again after each kill, and what can be done to it and to its network. */
export function startClient({ label, folder, route, settings, counter, crashed }: Setting) {
  let running: Running;
  let killed: Running;
  let lives = 0;

  function start(): void {
    const life = `${label}${++lives}`;
    const argument = {
      ...settings,
      seed: `${settings.seed} ${life}`,
      url: route.url,
      redirects: route.redirects,
      file: join(folder, life),
    };
    const mine = startProcess(process.execPath, [MAIN, JSON.stringify(argument)], {
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    });
    const earlier = client.grants;
    running = mine;
    Object.assign(client, { startedAt: machineNow(), progress: undefined });
    mine.exited.then((end) => killed === mine || crashed(`${life} ended with ${end}\n${mine.output}`));
    mine.child.on('message', ({ question, grants, progress }) => {
      if (question) mine.child.send({ answer: counter.answer(...question) }, () => {});
      else if (mine === running) Object.assign(client, { grants: earlier + grants, progress });
    });
  }

  function stop(): Promise<void> {
    killed = running;
    return running.kill();
  }

  const ofProcess: Record<string, Fault> = {
    async kill() {
      await stop();
      return start;
    },
    async freeze() {
      running.freeze();
      return running.thaw;
    },
    async 'clock step'(random) {
      running.child.send({ stepMs: Math.round((random() - 0.5) * 7_200_000) });
      return () => {};
    },
  };

  /** Hits the way to all servers, or to about half of them. */
  const onProxies =
    (harm): Fault =>
    async (random) => {
      const [all, first] = [random() < 0.6, Math.floor(random() * route.proxies.length)];
      const hit = route.proxies.filter((_, index) => all || index === first || random() < 0.3);
      const direction = ['both', 'up', 'down'][Math.floor(random() * 3)];
      const delayMs = random() * settings.options.ttlMs;
      await Promise.all(hit.map((proxy) => harm(proxy, direction, delayMs)));
      return () => hit.map((proxy) => proxy.heal());
    };
  const ofNetwork: Record<string, Fault> = {
    partition: onProxies((proxy, direction) => proxy.hold(direction)),
    drop: onProxies((proxy, direction) => proxy.drop(direction)),
    delay: onProxies((proxy, direction, delayMs) => proxy.delay(delayMs, direction)),
    refuse: onProxies((proxy) => proxy.refuse()),
    'lose replies': onProxies(async (proxy) => {
      proxy.drop('down');
      await sleep(20);
      proxy.heal();
    }),
  };

  /** Cuts the client off from all but the server that it uses most, which is a primary. */
  const strand: Fault = async () => {
    const bytes = route.proxies.map(() => 0);
    const stops = route.proxies.map((proxy, index) =>
      proxy.watch(({ direction, data }) => {
        if (direction === 'up') bytes[index] += data.length;
      }),
    );
    await sleep(100);
    for (const stop of stops) stop();
    const others = route.proxies.toSpliced(bytes.indexOf(Math.max(...bytes)), 1);
    for (const proxy of others) proxy.hold();
    return () => others.map((proxy) => proxy.heal());
  };

  const client = {
    label,
    grants: 0,
    startedAt: 0,
    /** When a call of each lane last succeeded. Undefined until the process has connected. */
    progress: undefined as Record<string, number> | undefined,
    faults: Object.entries({ ...ofProcess, ...(route.proxies.length > 0 && ofNetwork) }),
    strand,
    stop,
  };
  start();
  return client;
}
