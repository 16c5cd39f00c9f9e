import type {
  Answer,
  Claim,
  Finding,
  Run,
  StoreContext,
  StoredClaim,
  StoredPage,
  StoredQueue,
  StoreLink,
} from '../../store.ts';
import { bareDetailsOf, detailsOf, generatedId, isBare, readRun, remainingMs } from './details.ts';
import { diagnose } from './diagnosis.ts';
import { Dispatcher } from './dispatcher.ts';
import { inspect } from './inspection.ts';
import { LOCK_SCRIPT } from './lua/lock-script.ts';
import { Pauses } from './pause.ts';
import { Code, Op } from './protocol.ts';
import { scanNames } from './scan.ts';
import type { Settings } from './settings.ts';
import type { Reader } from './step.ts';
import type { Server, TopologySource } from './topology.ts';

const TOPOLOGIES = { server: 'one server', sentinel: 'a primary under Sentinel', cluster: 'a Cluster' };

const raw: Reader<unknown> = (value) => value;
const yes: Reader<boolean> = (value) => value === Code.yes;
/** A step that the driver sent twice finds nothing the second time. */
const removed: Reader<boolean> = (value, report) => value === Code.yes || report.resent;

/** The store contract on Redis: each step becomes one entry in a batch of the lock script. */
export class RedisLink implements StoreLink {
  private readonly steps: Dispatcher;
  private readonly pauses: Pauses;
  private readonly owner: string;

  constructor(source: TopologySource, settings: Settings, context: StoreContext) {
    const graceMs = settings.graceMs(context.ttlMs);
    this.steps = new Dispatcher(source(graceMs), LOCK_SCRIPT, context, settings.prefix, graceMs);
    this.pauses = new Pauses(context, graceMs);
    this.owner = context.owner;
  }

  async ready(): Promise<void> {
    // Opening a Cluster has already reached a primary, and any one that we picked here could be the one that is down.
    await (this.steps.topology.kind === 'cluster' ? this.steps.open() : this.steps.send(raw, Op.check, ''));
  }

  acquire(claim: Claim): Promise<Answer> {
    const { name, nonce, ttlMs } = claim;
    return isBare(claim)
      ? this.steps.send(this.answer, Op.acquireBare, name, nonce, ttlMs, bareDetailsOf(claim))
      : this.steps.send(this.answer, Op.acquire, name, nonce, ttlMs, detailsOf(claim));
  }

  renew(claim: Claim, extend: boolean): Promise<Answer> {
    const { name, nonce, token } = claim;
    const ttlMs = extend ? claim.ttlMs : remainingMs(claim);
    return extend && token && isBare(claim)
      ? this.steps.send(this.answer, Op.renewBare, name, nonce, ttlMs, bareDetailsOf(claim, token))
      : this.steps.send(this.answer, Op.renew, name, nonce, ttlMs, detailsOf(claim, extend));
  }

  release(claim: Claim): Promise<boolean> {
    return this.steps.send(removed, isBare(claim) ? Op.releaseBare : Op.release, claim.name, claim.nonce);
  }

  detach(claim: Claim): Promise<boolean> {
    return this.steps.send(removed, Op.detach, claim.name, claim.nonce);
  }

  resume(claim: Claim, nonce: string): Promise<Answer> {
    return this.steps.send(this.answer, Op.resume, claim.name, claim.nonce, claim.ttlMs, detailsOf(claim, true, nonce));
  }

  inspect(name: string, most: number): Promise<StoredQueue> {
    return inspect(name, most, (details) => this.steps.send(raw, Op.inspect, name, '', 0, details));
  }

  /** The primaries are scanned side by side. The cursor has the position on each that is not done. */
  async list(prefix: string, cursor: [Server, string][] | undefined): Promise<StoredPage> {
    const { steps } = this;
    await steps.open();
    const next: [Server, string][] = [];
    const primaries = steps.topology.primaries();
    // A position means nothing to a primary's successor, so after a failover the listing starts again.
    const goesOn = cursor?.every(([server]) => primaries.includes(server));
    const scans = cursor && goesOn ? cursor : primaries.map((server): [Server, string] => [server, '0']);
    const pages = scans.map(async ([server, position]) => {
      const page = await scanNames(server, steps.prefix, prefix, position);
      if (page.cursor) next.push([server, page.cursor]);
      return Promise.all(page.names.map((name) => this.inspect(name, Infinity)));
    });
    const queues = (await Promise.all(pages)).flat();
    // A key with no expiry is somebody's data.
    return {
      queues: queues.filter(({ holders }) => (holders[0]?.expiresAt ?? Infinity) < Infinity),
      cursor: next.length > 0 ? next : undefined,
    };
  }

  revoke(name: string, holder: StoredClaim, force: boolean): Promise<boolean> {
    return this.steps.send(holder.foreign ? yes : removed, Op.revoke, name, holder.nonce, 0, { force, id: holder.id });
  }

  async record(name: string, token: number, freshMs: number, keepMs: number): Promise<void> {
    await this.steps.send(raw, Op.record, name, '', keepMs, { token, freshMs });
  }

  recall(name: string): Promise<Run | undefined> {
    return this.steps.send(readRun, Op.recall, name);
  }

  idOf(claim: Claim): string {
    return generatedId(claim, this.owner);
  }

  async diagnose(): Promise<Finding[]> {
    await this.steps.open();
    const { topology } = this.steps;
    const primaries = topology.primaries();
    const detail = TOPOLOGIES[topology.kind] + (topology.kind === 'cluster' ? ` of ${primaries.length} primaries` : '');
    return [{ topic: 'topology', detail }, ...(await diagnose(primaries))];
  }

  close(): Promise<void> {
    return this.steps.topology.close();
  }

  private readonly answer: Reader<Answer> = (value, report) => {
    const code = value as number;
    const { trustedUntil } = report;
    if (code > 0) return { state: 'held', token: code, trustedUntil };
    if (code <= Code.waiting) return { state: 'waiting', retryMs: Code.waiting - code, trustedUntil };
    if (code === Code.paused) return this.pauses.answer(report);
    return { state: code === Code.busy ? 'busy' : code === Code.revoked ? 'revoked' : 'gone' };
  };
}
