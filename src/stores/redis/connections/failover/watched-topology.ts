import type { Server, Subscriber, Topology } from '../../topology.ts';
import { isRefusal } from '../refusal.ts';
import { slotOf, tagOfSlot } from '../slots.ts';
import type { Routes } from '../wire.ts';
import { Alarm } from './alarm.ts';
import type { Council, Group, Verdict } from './council.ts';
import { RoamingSubscription } from './roaming-subscription.ts';
import { VouchedServer, type Vouching } from './vouched-server.ts';
import { Witnesses } from './witnesses.ts';

/** A check is fresh for a fifth of the grace, and this at most. */
const LONGEST_FRESH_MS = 1_000;
/** Checks that something waits for are this far apart at most. */
const URGENT_GAP_MS = 50;
/** How long anything waits for a majority before it fails. */
const PATIENCE_MS = 2_000;
/** A Cluster node that leaves a check unanswered for this long is no place to listen. */
const SILENT_MS = 500;
/** Checks stop after this long without use, which is longer than any claim goes without checking in. */
const IDLE_MS = 15_000;

/** Primaries that can be replaced, under Sentinel or in a Cluster, and the background checks on who they are. */
export class WatchedTopology<View extends { readonly id: string }> implements Topology {
  readonly kind: Topology['kind'];
  readonly keyPrefix: string;
  readonly #findGroup: () => Promise<Group<View>> | Group<View>;
  readonly #vouching: Vouching;
  readonly #periodMs: number;
  readonly #nextCheck = new Alarm(() => this.#check());
  #group: (Group<View> & { readonly witnesses: Witnesses<View> }) | undefined;
  #servers: VouchedServer[] = [];
  #owners: Int16Array | undefined;
  #isReady = false;
  #readiness: Promise<void> | undefined;
  #starting: { readonly since: number; resolve(): void; reject(error: Error): void } | undefined;
  #subscription: RoamingSubscription | undefined;
  #checkedAt = -Infinity;
  #judging: NodeJS.Immediate | undefined;
  #closed: Error | undefined;

  constructor(
    kind: Council<View>['kind'],
    keyPrefix: string,
    graceMs: number,
    findGroup: () => Promise<Group<View>> | Group<View>,
  ) {
    const freshMs = graceMs > 0 ? Math.min(graceMs / 5, LONGEST_FRESH_MS) : Infinity;
    this.kind = kind;
    this.keyPrefix = keyPrefix;
    this.#findGroup = findGroup;
    this.#periodMs = Math.min(freshMs, LONGEST_FRESH_MS) / 2;
    this.#vouching = {
      freshMs,
      inCluster: kind === 'cluster',
      check: () => this.refresh(),
      judge: () => {
        this.#judging ??= setImmediate(() => this.#judge());
      },
    };
  }

  ready(): Promise<void> {
    this.#readiness ??= this.#start().catch((error) => {
      this.#readiness = undefined;
      throw error;
    });
    return this.#readiness;
  }

  locate(key: string): Server {
    const server = this.#servers[this.#owners ? (this.#owners[slotOf(key)] as number) : 0];
    if (server) return server;
    this.refresh();
    throw new Error(this.#owners ? `No primary serves slot ${slotOf(key)} of the Cluster` : 'No primary is known yet');
  }

  tagOf(key: string): string {
    return this.kind === 'cluster' ? tagOfSlot(slotOf(key)) : '';
  }

  homeTag(server: Server): string {
    return this.kind === 'cluster' ? tagOfSlot((server as VouchedServer).homeSlot) : '';
  }

  primaries(): Server[] {
    return [...this.#servers];
  }

  refresh(): void {
    this.#nextCheck.ringBy(this.#checkedAt + Math.min(this.#periodMs, URGENT_GAP_MS), this.#isAwaited());
  }

  vouchedAt(server: Server, runId: string): number {
    if (this.#vouching.freshMs === Infinity) return Infinity;
    return (server as VouchedServer).runId === runId ? (server as VouchedServer).vouchedAt : -Infinity;
  }

  subscribe(channel: string, subscriber: Subscriber): void {
    this.#subscription = new RoamingSubscription(channel, subscriber, this.#vouching.inCluster);
    this.#vouching.judge();
  }

  async close(): Promise<void> {
    this.#closed = new Error('The connections to Redis are closed');
    this.#nextCheck.stop();
    this.#starting?.reject(this.#closed);
    this.#subscription?.close();
    this.#group?.witnesses.close();
    for (const server of this.#servers) server.close(this.#closed);
  }

  async #start(): Promise<void> {
    const group = this.#group ?? (await this.#findGroup());
    if (this.#closed) throw this.#closed;
    this.#group ??= { ...group, witnesses: new Witnesses(group.routes, group.council, this.#vouching.judge) };
    await new Promise<void>((resolve, reject) => {
      this.#starting = { since: performance.now(), resolve, reject };
      this.#check();
    });
  }

  #isAwaited(): boolean {
    return this.#starting !== undefined || this.#servers.some((server) => server.isHolding);
  }

  #check(): void {
    const now = performance.now();
    this.#nextCheck.clear();
    this.#checkedAt = now;
    const lapsed = (server: VouchedServer): boolean => server.error !== undefined || !server.covers(now);
    this.#group?.witnesses.ask(!this.#isReady || this.#servers.some(lapsed));
    for (const server of this.#servers) server.open();
    this.#vouching.judge();
    if (this.#isAwaited()) this.refresh();
    else if (this.#servers.some(({ usedAt }) => usedAt > now - IDLE_MS))
      this.#nextCheck.ringBy(now + this.#periodMs, false);
  }

  #judge(): void {
    this.#judging = undefined;
    if (this.#closed || !this.#group) return;
    const { witnesses, routes } = this.#group;
    const verdict = witnesses.judge();
    if (verdict.seats.length > 0) this.#seat(verdict, routes);
    const now = performance.now();
    for (const server of this.#servers) {
      server.update();
      server.failBefore(now - PATIENCE_MS, () => this.#noMajority(witnesses, `Redis at ${server.route.label}`));
    }
    this.#finishStart(witnesses, now);
    this.#subscription?.keepOn(this.#servers.filter(({ route }) => !witnesses.isSilent(route.label, now - SILENT_MS)));
  }

  #seat({ seats, owners }: Verdict, routes: Routes): void {
    const sitting = new Map(this.#servers.map((server) => [server.seat.key, server]));
    this.#owners = owners;
    this.#servers = seats.map((seat, index) => {
      const server = sitting.get(seat.key) ?? new VouchedServer(seat, routes, this.#vouching, this.#isReady);
      if (!sitting.delete(seat.key)) server.open();
      server.seat = seat;
      if (owners?.[server.homeSlot] !== index) server.homeSlot = seat.lastSlot;
      return server;
    });
    for (const old of sitting.values()) old.close(new Error(`Redis at ${old.route.label} is no longer a primary`));
  }

  #noMajority(witnesses: Witnesses<View>, subject: string): Error {
    const [cause] = witnesses.failures().errors;
    return new Error(`No majority of the ${this.#group?.council.members} vouches for ${subject}`, { cause });
  }

  #finishStart(witnesses: Witnesses<View>, now: number): void {
    const starting = this.#starting;
    if (!starting) return;
    const { errors, all } = witnesses.failures();
    const unreachable = this.#servers.flatMap(({ error }) => error ?? []);
    // Once the witnesses have named a primary, one of them that refuses us is only a minority.
    const refusal = (this.#servers.length > 0 ? unreachable : errors).find(isRefusal);
    const hopeless = all || unreachable.some(isRefusal) || now > starting.since + PATIENCE_MS;
    this.#isReady = this.#servers.some((server) => server.covers(now));
    if (this.#isReady) starting.resolve();
    else if (hopeless) starting.reject(refusal ?? unreachable[0] ?? this.#noMajority(witnesses, 'any server'));
    else return;
    this.#starting = undefined;
  }
}
