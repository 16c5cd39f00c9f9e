import type { Answer, Claim } from '../../store.ts';
import type { Guesses } from './guesses.ts';
import type { Job, Lane, Lanes } from './lanes.ts';
import { DIGITS, markOf } from './renewal.ts';
import type { Table } from './table.ts';

/** Fewer renewals than this are not worth a statement of their own. */
const CROWD = 32;

/** The terms are taken once, as the core may learn of a grant or change a ttl while the statement runs. */
interface Member {
  readonly lane: Lane;
  readonly mark: string;
  readonly token: number;
  readonly spanMs: number;
}

function memberOf(lane: Lane, claim: Claim): Member {
  return { lane, mark: markOf(claim), token: claim.token, spanMs: claim.token ? claim.ttlMs : claim.queueMs };
}

/** Extends crowds of claims in place, which costs far less than reading and swapping their rows. */
export class Renewer {
  private readonly table: Table;
  private readonly lanes: Lanes;
  private readonly guesses: Guesses;
  private readonly own: string;

  constructor(table: Table, lanes: Lanes, guesses: Guesses, instance: string) {
    this.table = table;
    this.lanes = lanes;
    this.guesses = guesses;
    this.own = `,"${instance}.`;
  }

  /** Gives the lanes that it has not finished. */
  async serve(batch: Lane[]): Promise<Lane[]> {
    if (batch.length < CROWD) return batch;
    const rest: Lane[] = [];
    const groups = new Map<number, Member[]>();
    for (const lane of batch) {
      const claim = lane.jobs.length === 1 && lane.jobs[0]?.renews;
      if (claim) {
        const member = memberOf(lane, claim);
        // One statement serves only holders or only waiters, of one span, with marks of one length.
        const kind = (member.token ? 1 : -1) * (member.spanMs * 1000 + member.mark.length);
        if (!groups.get(kind)?.push(member)) groups.set(kind, [member]);
      } else rest.push(lane);
    }
    for (const group of groups.values()) {
      try {
        for (const { lane } of group.length < CROWD ? group : await this.extend(group)) rest.push(lane);
      } catch (error) {
        for (const { lane } of group) this.lanes.fail(lane, 1, error);
      }
    }
    return rest;
  }

  /** Gives the members that were not extended. */
  private async extend(group: Member[]): Promise<Member[]> {
    const { token, spanMs, mark } = group[0] as Member;
    const clock = this.guesses.now() ?? (await this.guesses.read([])).now;
    const expiresAt = clock + spanMs;
    const [now, until] = [String(clock), String(expiresAt)];
    if (now.length !== DIGITS || until.length !== DIGITS) return group;
    const retryMs = Math.ceil(spanMs / 3);
    const ahead = token ? '' : String(clock + retryMs);

    group.sort((a, b) => (a.lane.key < b.lane.key ? -1 : 1));
    const keys = group.map(({ lane }) => lane.key);
    const marks = group.map((member) => member.mark);
    const { own } = this;
    const count = await this.table.renew({
      keys,
      marks,
      length: mark.length,
      own,
      now,
      until,
      ahead,
      clock,
      expiresAt,
    });
    if (count === 0) return group;

    const rows = count < group.length ? (await this.guesses.read(keys)).rows : undefined;
    const waiting: Answer = { state: 'waiting', retryMs };
    return group.filter(({ lane, mark, token }) => {
      if (rows && !rows.get(lane.key)?.state.includes(`[${until}${mark}`)) return true;
      (lane.jobs.shift() as Job).resolve((token ? { state: 'held', token } : waiting) as never);
      if (this.guesses.row(lane.key)) this.guesses.doubt(lane.key);
      this.lanes.giveBack(lane);
      return false;
    });
  }
}
