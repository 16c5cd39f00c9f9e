import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { machineNow } from '../support/clock.ts';
import { type Deployment, type Fault, type Fixture, routeTo } from '../support/fixture.ts';
import { tempFolder } from '../support/folders.ts';
import { until } from '../support/until.ts';
import { check, type Violation } from './check.ts';
import { startClient } from './client.ts';
import { fencedCounter } from './counter.ts';
import { around, type Injected, readHistory } from './history.ts';
import { seeded } from './seeded.js';

/** The clients' ttl, and the recovery grace. */
const TTL_MS = 700;
/** How long a client may get nothing done, once all is mended, before that is a violation. */
const STALL_MS = 30_000;

/** A route that keeps the servers' own addresses: the client swaps each port for its proxy's as it dials. */
async function detour({ url, ports = [] }: Deployment) {
  const { proxies } = await routeTo([...ports], () => url);
  return { url, proxies, redirects: Object.fromEntries(proxies.map(({ target, port }) => [target, port])) };
}

export interface Plan {
  seed: string;
  /** The run goes on until it has made this many faults and this many grants. */
  faults: number;
  grants?: number;
  /** Only the faults with these names. */
  only?: string[];
  /** Leaves the processor to tests that run beside it. */
  gentle?: boolean;
  /** Runs the plain Redis recipe in place of Lockstead. */
  recipe?: boolean;
  onProgress?(faults: Injected[], grants: number): void;
}

/** Drives three client processes on one store under a seeded schedule of faults, and checks their history. */
export async function runFaults(fixture: Fixture, plan: Plan) {
  const deployment = await fixture.start({ graceMs: TTL_MS });
  const seed = `${plan.seed} ${fixture.name}`;
  const random = seeded(seed);
  const folder = tempFolder();
  const counter = fencedCounter();
  const faults: Injected[] = [];
  const violations: Violation[] = [];
  const violated = (kind, message) => violations.push({ kind, at: machineNow(), message });

  const settings = {
    seed,
    options: { ...deployment.options, ttlMs: TTL_MS },
    gentle: plan.gentle,
    handOver: !deployment.lacks?.includes('hand-over'),
    ...(plan.recipe ? { library: './plain-recipe.js', only: ['hot', 'long', 'counter'] } : { library: 'lockstead' }),
  };
  const routes = [];
  const clients = [];
  const grants = () => clients.reduce((sum, client) => sum + client.grants, 0);

  /** Deals the faults like cards, so that even a short run meets different ones. */
  function deck(all: [string, Fault][]) {
    const cards = all.filter(([name]) => plan.only?.includes(name) ?? true);
    let left = [];
    return () => {
      if (left.length === 0) left = [...cards];
      return left.splice(Math.floor(random() * left.length), 1)[0];
    };
  }

  /** Timing never changes the order of the draws, so the schedule depends on the seed alone. */
  async function inject(target: string, [fault, harm]: [string, Fault], lasting?: () => unknown): Promise<void> {
    const [afterMs, forMs, own] = [random() * TTL_MS * 0.5, random() ** 2 * TTL_MS * 2, seeded(random())];
    await sleep(afterMs);
    const injected = { target, fault, from: machineNow(), to: Infinity };
    faults.push(injected);
    const mend = await harm(own);
    await (lasting ? lasting() : sleep(forMs));
    await mend();
    injected.to = machineNow();
  }

  /** Waits until each client has had the hot name since now, and each of its other lanes has moved lately. */
  async function progressResumes(latelyMs: number): Promise<void> {
    const since = machineNow();
    const behind = () =>
      clients.flatMap(({ label, progress, startedAt }) =>
        Object.entries(progress ?? { connecting: 0, hot: 0 })
          .filter(([lane, at]) => (lane === 'hot' ? at < since : Math.max(at, startedAt) < since - latelyMs))
          .map(([lane]) => `${label} ${lane}`),
      );
    await until(() => violations.length > 0 || behind().length === 0, STALL_MS).catch(() =>
      violated('stall', `No progress for ${STALL_MS} ms in: ${behind().join(', ')}`),
    );
  }

  try {
    for (const label of 'ABC') {
      const route = (await deployment.route?.()) ?? (await detour(deployment));
      routes.push(route);
      clients.push(
        startClient({ label, folder, route, settings, counter, crashed: (text) => violated('error', text) }),
      );
    }
    const onServer = deck(Object.entries(deployment.faults ?? {}));
    const onClient = clients.map((client) => deck(client.faults));
    const known = [...Object.keys(deployment.faults ?? {}), ...clients[0].faults.map(([name]) => name)];
    if (plan.only?.some((name) => !known.includes(name)))
      throw new Error(`The faults of ${fixture.name} are ${known.join(', ')}`);
    await progressResumes(STALL_MS);
    if (routes.some(({ proxies }) => proxies.length > 0 && proxies.every(({ connections }) => connections === 0))) {
      violated('error', 'A client does not go through its proxies');
    }

    while (violations.length === 0 && (faults.length < plan.faults || grants() < (plan.grants ?? 0))) {
      // One client is always spared: it is the rival who would get in.
      const spared = Math.floor(random() * clients.length);
      const others = [...clients.keys()].filter((index) => index !== spared && random() < 0.75);
      const serverCard = random() < 0.75 && onServer();
      const stranded = serverCard && deployment.ports && random() < 0.5 && clients[others.pop()];
      const round = others.map((index) => [clients[index].label, onClient[index]()]).filter(([, card]) => card);
      const injecting = round.map(([target, card]) => inject(target, card));
      if (stranded) {
        // It stays with its primary until a successor could have been elected, waited out its grace, and granted.
        const meanwhile = () => inject('server', serverCard, () => sleep(2.5 * TTL_MS));
        injecting.push(inject(stranded.label, ['stranded', stranded.strand], meanwhile));
      } else if (serverCard) injecting.push(inject('server', serverCard));
      const outcomes = await Promise.allSettled(injecting);
      for (const { reason } of outcomes)
        if (reason) violated('error', `A fault could not be made or mended: ${reason.stack}`);
      await progressResumes(STALL_MS);
      plan.onProgress?.(faults, grants());
    }
    await progressResumes(0);
  } finally {
    await Promise.all(clients.map((client) => client.stop()));
    await Promise.all(routes.flatMap(({ proxies }) => proxies.map((proxy) => proxy.stop())));
    await deployment.stop();
  }

  if (counter.value !== counter.writes)
    violated('lost update', `The counter is ${counter.value} after ${counter.writes} writes`);
  const history = await readHistory(folder, faults);
  rmSync(folder, { recursive: true });
  const all = violations.concat(check(history)).sort((a, b) => a.at - b.at);
  const firstOfEachKind = all.filter(({ kind }, index) => all.findIndex((each) => each.kind === kind) === index);
  return {
    history,
    counter,
    violations: all,
    /** Empty if there is no violation. */
    report: firstOfEachKind
      .map(
        ({ kind, at, name, message }) =>
          `${fixture.name}, seed ${plan.seed}: ${kind}: ${message}\n${around(history, at, name)}`,
      )
      .join('\n\n'),
  };
}
