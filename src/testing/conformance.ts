import { randomUUID } from 'node:crypto';
import { checkFunction, checkInteger, checkOptions } from '../check.ts';
import { createLocks, type Locks } from '../index.ts';
import type { Store } from '../store.ts';
import type { LocksOptions } from '../types.ts';
import { closing } from './cases/closing.ts';
import { contractAdmin } from './cases/contract-admin.ts';
import { contractClaims } from './cases/contract-claims.ts';
import { exclusion } from './cases/exclusion.ts';
import { handOver, noHandOver } from './cases/hand-over.ts';
import { inspection } from './cases/inspection.ts';
import { leases } from './cases/leases.ts';
import { nesting } from './cases/nesting.ts';
import { onceAndLead } from './cases/once-and-lead.ts';
import { sharing } from './cases/sharing.ts';
import { waiting } from './cases/waiting.ts';
import { Probe } from './probe.ts';
import { type Cases, type ContractTrial, LACKS, type Lack, LONG_MS, type Trial, trialOf } from './trial.ts';
import { despiteStalls, eventually, within } from './wait.ts';

export interface ConformanceOptions {
  /** Makes a store. All that it makes must share their locks, as those of several processes would. */
  store?: (() => Store | Promise<Store>) | undefined;
  /** Opens an instance some other way than `createLocks(store())`. Without `store`, the contract's cases are left out. */
  open?: ((options: LocksOptions) => Locks | Promise<Locks>) | undefined;
  /** What the store does not promise. */
  lacks?: readonly Lack[] | undefined;
  /** The short lease that cases wait out. The longest case takes about two of them. Default 1 000. */
  ttlMs?: number | undefined;
}

export interface ConformanceCase {
  name: string;
  /** Rejects if the store breaks the promise. Cases use names of their own, and are meant to run at the same time. */
  run(): Promise<void>;
}

const CASE_MS = 25_000;

/** Lends one set of things to the cases that are running, and closes them when the last of those ends. */
function pooled<T extends { close(): unknown }>(count: number, make: (index: number) => Promise<T>) {
  let users = 0;
  let made: Promise<T>[] = [];
  return async (use: (things: T[]) => Promise<void>): Promise<void> => {
    if (users++ === 0) made = Array.from({ length: count }, (_, index) => make(index));
    try {
      await within(CASE_MS, Promise.all(made).then(use), 'the case to end');
    } finally {
      if (--users === 0) await Promise.allSettled(made.map(async (thing) => (await thing).close()));
    }
  };
}

/** The cases that a store must pass, for any test runner. */
export function conformance(options: ConformanceOptions): ConformanceCase[] {
  const { store, lacks = [], ttlMs = 1_000 } = checkOptions(options, ['store', 'open', 'lacks', 'ttlMs']);
  if (store !== undefined || options.open === undefined) checkFunction('store', store);
  if (options.open !== undefined) checkFunction('open', options.open);
  checkInteger('ttlMs', ttlMs, 100, 5_000);
  if (!Array.isArray(lacks) || !lacks.every((lack) => LACKS.includes(lack))) {
    throw new TypeError(`lacks must be an array of any of ${LACKS.join(', ')}`);
  }

  const make = options.open ?? (async (each: LocksOptions) => createLocks(await (store as () => Store)(), each));
  const open = async (each: LocksOptions): Promise<Locks> => {
    const locks = await make({ ttlMs: LONG_MS, ...each });
    locks.on('warning', () => {});
    return locks;
  };
  const withInstances = pooled(4, async (index) => {
    const locks = await open({ owner: 'abcd'.charAt(index), ttlMs: index < 3 ? LONG_MS : ttlMs });
    // A store that has only just started may pause before its first grant.
    await locks.withLock(`conformance-${randomUUID()}`, () => {}).catch(() => {});
    return { locks, close: () => locks.close({ timeoutMs: 0 }) };
  });
  const withProbes = pooled(
    3,
    async (index) => new Probe(await (store as () => Store)(), 'pqr'.charAt(index), index < 2 ? LONG_MS : ttlMs),
  );

  const throughLocks = (body: (trial: Trial) => Promise<void>): Promise<void> =>
    withInstances(async (shared) => {
      const [a, b, c, brief] = shared.map(({ locks }) => locks) as [Locks, Locks, Locks, Locks];
      const own: Locks[] = [];
      const openOwn = async (each: LocksOptions = {}): Promise<Locks> => {
        const locks = await open(each);
        own.push(locks);
        // Its connections are made while all the other cases run, which can take longer than a short ttl.
        await eventually(() =>
          locks.ready().then(
            () => true,
            () => false,
          ),
        );
        return locks;
      };
      try {
        await body(trialOf({ a, b, c, brief, open: openOwn, name: `conformance-${randomUUID()}`, ttlMs, lacks }));
      } finally {
        await Promise.all(own.map((locks) => locks.close({ timeoutMs: 0 })));
      }
    });
  const throughLinks = (body: (trial: ContractTrial) => Promise<void>): Promise<void> =>
    withProbes((probes) => {
      const [p, q, brief] = probes as [Probe, Probe, Probe];
      return body({ p, q, brief, name: `conformance-${randomUUID()}`, ttlMs, lacks });
    });

  const listed = <T>(groups: Record<string, Cases<T>>, run: (body: Cases<T>[string]) => Promise<void>) =>
    Object.entries(groups).flatMap(([group, cases]) =>
      Object.entries(cases).map(([name, body]) => ({
        name: `${group}: ${name}`,
        run: () => despiteStalls(ttlMs / 3, () => run(body)),
      })),
    );
  const groups = {
    exclusion,
    waiting,
    leases,
    sharing,
    nesting,
    'hand-over': lacks.includes('hand-over') ? noHandOver : handOver,
    recipes: onceAndLead,
    inspection,
    closing,
  };
  const contract: Record<string, Cases<ContractTrial>> = { contract: { ...contractClaims, ...contractAdmin } };
  return [...listed(groups, throughLocks), ...(store ? listed(contract, throughLinks) : [])];
}
