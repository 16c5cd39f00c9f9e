import type { Row, Write } from './dialect.ts';
import { Draft } from './draft.ts';
import type { Guesses } from './guesses.ts';
import type { Job, Lane, Lanes } from './lanes.ts';
import type { Outcome, Outcomes, Table } from './table.ts';

/** A lane that has lost this many swaps in a row, over this long, asks other writers to stand back. */
const PATIENT_LOSSES = 3;
const PATIENT_MS = 25;
const LONGEST_RESERVATION_MS = 500;
const STAND_BACK_MS = 2;
const LARGE_BATCH = 64;

interface Attempt {
  readonly lane: Lane;
  /** How many of the lane's jobs it covers. */
  readonly count: number;
  readonly draft: Draft;
  readonly write: Write | undefined;
}

export interface Hooks {
  /** Runs on each draft before its steps and again after them. */
  around(draft: Draft): void;
  /** Told of each draft that is now the truth. */
  settled(draft: Draft, write: Write | undefined): void;
}

/** Makes steps atomic: reads or guesses a batch of rows, applies their steps, swaps them in, and repeats the losers. */
export class Swapper {
  private readonly table: Table;
  private readonly lanes: Lanes;
  private readonly guesses: Guesses;
  private readonly hooks: Hooks;
  /** Whether the last large batch mostly found claims that it had not known of, as the next then will. */
  private wary = false;

  constructor(table: Table, lanes: Lanes, guesses: Guesses, hooks: Hooks) {
    this.table = table;
    this.lanes = lanes;
    this.guesses = guesses;
    this.hooks = hooks;
  }

  async serve(batch: Lane[]): Promise<void> {
    // A job that comes later must wait for a later reading of the clock.
    const counts = batch.map((lane) => lane.jobs.length);
    const startedAt = performance.now();
    let attempts: Attempt[];
    let outcomes: Outcomes;
    try {
      attempts = this.guess(batch) ?? (await this.read(batch, counts));
      const writes: Write[] = [];
      for (const attempt of attempts) if (attempt.write && !standsBack(attempt)) writes.push(attempt.write);
      outcomes = await this.table.write(writes);
    } catch (error) {
      batch.forEach((lane, index) => {
        this.guesses.doubt(lane.key);
        this.lanes.fail(lane, counts[index] as number, error);
      });
      return;
    }
    let surprises = 0;
    for (const attempt of attempts) {
      const { key } = attempt.lane;
      const outcome = attempt.write ? outcomes.byKey.get(key) : 'won';
      if (attempt.lane.jobs[0]?.opens && (outcome !== 'won' || attempt.draft.row?.state)) surprises++;
      if (outcome === 'won') this.settle(attempt);
      else this.repeat(attempt, outcome, outcomes.rivals.get(key), startedAt);
    }
    if (batch.length >= LARGE_BATCH) this.wary = surprises > batch.length / 2;
  }

  /** Attempts made without a read, if each is a write that the swap will check and no claim seems to have lapsed. */
  private guess(batch: Lane[]): Attempt[] | undefined {
    const { guesses } = this;
    const now = guesses.now();
    if (now === undefined || (this.wary && batch.length >= LARGE_BATCH)) return undefined;
    const attempts: Attempt[] = [];
    for (const lane of batch) {
      const { key, jobs } = lane;
      const row = guesses.row(key);
      if (row === null) return undefined;
      let attempt = row && this.attempt(lane, jobs.length, new Draft(key, row, now, guesses.mark));
      // A try that seems refused may yet find the name free. If not, the swap shows why, and others need wait for no read.
      if (jobs[0]?.opens && (!attempt || (!attempt.write && batch.length > 1))) {
        attempt = this.attempt(lane, jobs.length, new Draft(key, undefined, now, guesses.mark));
      }
      if (!attempt?.write || attempt.draft.lapsed) return undefined;
      attempts.push(attempt);
    }
    return attempts;
  }

  private async read(batch: Lane[], counts: number[]): Promise<Attempt[]> {
    const { rows, now, mark } = await this.guesses.read(batch.map(({ key }) => key));
    return batch.map((lane, index) => {
      return this.attempt(lane, counts[index] as number, new Draft(lane.key, rows.get(lane.key), now, mark));
    });
  }

  private attempt(lane: Lane, count: number, draft: Draft): Attempt {
    this.hooks.around(draft);
    for (let index = 0; index < count; index++) {
      const job = lane.jobs[index] as Job;
      job.answer = job.apply(draft);
    }
    this.hooks.around(draft);
    return { lane, count, draft, write: draft.write() };
  }

  private settle({ lane, count, draft, write }: Attempt): void {
    for (const job of lane.jobs.splice(0, count)) job.resolve((job.mayHaveWon || job.answer) as never);
    const row = write ?? draft.row;
    if (row) this.guesses.note(row);
    this.hooks.settled(draft, write);
    lane.losses = 0;
    this.lanes.giveBack(lane);
  }

  /** With no `outcome`, the write was not sent because another link has reserved the row. */
  private repeat(
    { lane, count, draft }: Attempt,
    outcome: Outcome | undefined,
    rival: Row | undefined,
    startedAt: number,
  ): void {
    const now = performance.now();
    const again = () => this.lanes.giveBack(lane);
    this.guesses.doubt(lane.key);
    if (outcome === 'unsure') for (const job of lane.jobs.slice(0, count)) job.mayHaveWon ||= job.answer === true;
    // A try that the rival refuses needs no second statement.
    const retry = rival && this.attempt(lane, count, new Draft(lane.key, rival, draft.now, 0));
    if (retry && !retry.write) {
      this.settle(retry);
      return;
    }
    if (lane.losses++ === 0) lane.losingSince = now;
    if (!outcome) setTimeout(again, STAND_BACK_MS);
    else if (lane.losses < PATIENT_LOSSES || now - lane.losingSince < PATIENT_MS) {
      if (rival) this.guesses.note(rival);
      again();
    } else {
      // A distant client would otherwise lose every race with near ones, and never get into a busy queue.
      const until = draft.now + Math.min(Math.ceil(4 * (now - startedAt)) + PATIENT_MS, LONGEST_RESERVATION_MS);
      const keep = (reserved: boolean) => {
        if (reserved) lane.reservedUntil = until;
      };
      void this.table.reserve(lane.key, draft.now, until).then(keep).then(again, again);
    }
  }
}

function standsBack({ lane, draft: { row, now } }: Attempt): boolean {
  if (!row || row.reservedUntil === lane.reservedUntil) return false;
  // One that seems longer was made before the clock stepped back.
  return row.reservedUntil > now && row.reservedUntil <= now + LONGEST_RESERVATION_MS;
}
