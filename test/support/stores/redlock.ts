import { parseAddress } from '../../../src/address.ts';
import { openStore } from '../../../src/stores/redlock/open.ts';
import { type Deployment, type Fault, type Fixture, routeTo } from '../fixture.ts';
import { type Redis, startRedis } from '../redis.ts';

export function redlockUrl(ports: number[]): string {
  return `redlock://${ports.map((port) => `127.0.0.1:${port}`).join(',')}`;
}

export function startNodes(count: number): Promise<Redis[]> {
  return Promise.all(Array.from({ length: count }, () => startRedis()));
}

async function deploy(count: number, graceMs: number): Promise<Deployment> {
  const nodes = await startNodes(count);
  const ports = nodes.map(({ port }) => port);
  const url = redlockUrl(ports);
  const options = { recoveryGraceMs: graceMs };
  const minority = (count - 1) >> 1;

  /** Harms that many nodes, which are neighbours in the list from a random one on. */
  const strike =
    (many: number, harm: (node: Redis) => unknown, mend: (node: Redis) => unknown): Fault =>
    async (random = Math.random) => {
      const first = Math.floor(random() * count);
      const struck = Array.from({ length: many }, (_, index) => nodes[(first + index) % count]);
      await Promise.all(struck.map(harm));
      return () => Promise.all(struck.map(mend));
    };
  const stop = (many) =>
    strike(
      many,
      (node) => node.kill(),
      (node) => node.restart(),
    );
  const freeze = (many) =>
    strike(
      many,
      (node) => node.freeze(),
      (node) => node.thaw(),
    );

  return {
    url,
    options,
    lacks: ['order'],
    store: () => openStore(parseAddress(url), options),
    route: () => routeTo(ports, redlockUrl),
    outages: { stopped: stop(count), frozen: freeze(count) },
    faults: {
      'minority stopped': stop(minority),
      'minority frozen': freeze(minority),
      'majority stopped': stop(minority + 1),
      'majority frozen': freeze(minority + 1),
      'minority rolled back': strike(
        minority,
        (node) => node.send('SAVE'),
        (node) => node.restart({ snapshot: true }),
      ),
    },
    async stop() {
      await Promise.all(nodes.map((node) => node.stop()));
    },
  };
}

export const redlock: Fixture = { name: 'redlock', start: ({ graceMs }) => deploy(3, graceMs) };
export const redlock5: Fixture = { name: 'redlock5', start: ({ graceMs }) => deploy(5, graceMs) };
