import type { Write } from './dialect.ts';
import { Draft } from './draft.ts';
import { Guesses } from './guesses.ts';
import { type Job, type Lane, Lanes } from './lanes.ts';
import type { Outcome, Table } from './table.ts';

/** A lane that has lost this many swaps in a row, over this long, asks other writers to stand back. */
const PATIENT_LOSSES = 3;
const PATIENT_MS = 25;
const LONGEST_RESERVATION_MS = 500;
const STAND_BACK_MS = 2;

interface Attempt {
  readonly lane: Lane;
  /** How many of the lane's jobs it covers. */
  readonly count: number;
  readonly draft: Draft;
  readonly write: Write | undefined;
}

/** Told of each draft that is now the truth. Answers whether other links have claims in it. */
export type Settled = (draft: Draft, write: Write | undefined) => boolean;

/** Makes steps atomic: reads or guesses a batch of rows, applies their steps, swaps them in, and repeats the losers. */
export class Swapper {
  readonly lanes = new Lanes((batch) => this.serve(batch));
  readonly guesses = new Guesses();
  private readonly table: Table;
  private readonly settled: Settled;

  constructor(table: Table, settled: Settled) {
    this.table = table;
    this.settled = settled;
  }

  private async serve(batch: Lane[]): Promise<void> {
    // A job that comes later must wait for a later reading of the clock.
    const counts = batch.map((lane) => lane.jobs.length);
    const startedAt = performance.now();
    let attempts: Attempt[];
    let outcomes: Map<string, Outcome>;
    try {
      attempts = this.guess(batch) ?? (await this.read(batch, counts));
      const fresh: Write[] = [];
      const known: Write[] = [];
      for (const attempt of attempts) {
        if (attempt.write && !standsBack(attempt)) (attempt.draft.row ? known : fresh).push(attempt.write);
      }
      outcomes = await this.table.write(fresh, known);
    } catch (error) {
      batch.forEach((lane, index) => {
        for (const job of lane.jobs.splice(0, counts[index])) job.reject(error);
        this.guesses.doubt(lane.key);
        this.lanes.giveBack(lane);
      });
      return;
    }
    for (const attempt of attempts) {
      const outcome = attempt.write ? outcomes.get(attempt.lane.key) : 'won';
      if (outcome === 'won') this.settle(attempt);
      else this.repeat(attempt, outcome, startedAt);
    }
  }

  /** Attempts made without a read, if each is a write that the swap will check and no claim seems to have lapsed. */
  private guess(batch: Lane[]): Attempt[] | undefined {
    const { guesses } = this;
    const now = guesses.now();
    if (now === undefined) return undefined;
    const drafts: Draft[] = [];
    for (const { key, jobs } of batch) {
      const row = guesses.row(key);
      if (row === null || !(row || jobs[0]?.opens)) return undefined;
      drafts.push(new Draft(key, row, now, guesses.mark));
    }
    const attempts = batch.map((lane, index) => attempt(lane, lane.jobs.length, drafts[index] as Draft));
    return attempts.every(({ write, draft }) => write && !draft.lapsed) ? attempts : undefined;
  }

  private async read(batch: Lane[], counts: number[]): Promise<Attempt[]> {
    const sentAt = performance.now();
    const snapshot = await this.table.read(batch.map(({ key }) => key));
    const { rows, now, mark } = snapshot;
    this.guesses.learn(snapshot, sentAt);
    return batch.map((lane, index) => {
      return attempt(lane, counts[index] as number, new Draft(lane.key, rows.get(lane.key), now, mark));
    });
  }

  private settle({ lane, count, draft, write }: Attempt): void {
    for (const job of lane.jobs.splice(0, count)) job.resolve((job.mayHaveWon || job.answer) as never);
    const contended = this.settled(draft, write) || lane.losses > 1;
    const row = write ?? draft.row;
    if (row) this.guesses.note(row, contended ? 0 : Infinity);
    lane.losses = 0;
    this.lanes.giveBack(lane);
  }

  /** With no `outcome`, the write was not sent because another link has reserved the row. */
  private repeat({ lane, count, draft }: Attempt, outcome: Outcome | undefined, startedAt: number): void {
    const now = performance.now();
    const again = () => this.lanes.giveBack(lane);
    this.guesses.doubt(lane.key);
    if (outcome === 'unsure') for (const job of lane.jobs.slice(0, count)) job.mayHaveWon ||= job.answer === true;
    if (lane.losses++ === 0) lane.losingSince = now;
    if (!outcome) setTimeout(again, STAND_BACK_MS);
    else if (lane.losses < PATIENT_LOSSES || now - lane.losingSince < PATIENT_MS) again();
    else {
      // A distant client would otherwise lose every race with near ones, and never get into a busy queue.
      const until = draft.now + Math.min(Math.ceil(4 * (now - startedAt)) + PATIENT_MS, LONGEST_RESERVATION_MS);
      const keep = (reserved: boolean) => {
        if (reserved) lane.reservedUntil = until;
      };
      void this.table.reserve(lane.key, draft.now, until).then(keep).then(again, again);
    }
  }
}

function attempt(lane: Lane, count: number, draft: Draft): Attempt {
  for (let index = 0; index < count; index++) {
    const job = lane.jobs[index] as Job;
    job.answer = job.apply(draft);
  }
  return { lane, count, draft, write: draft.write() };
}

function standsBack({ lane, draft: { row, now } }: Attempt): boolean {
  if (!row || row.reservedUntil === lane.reservedUntil) return false;
  // One that seems longer was made before the clock stepped back.
  return row.reservedUntil > now && row.reservedUntil <= now + LONGEST_RESERVATION_MS;
}
