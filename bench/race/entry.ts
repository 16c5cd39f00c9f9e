import type { Contender } from '../contenders/roster.ts';
import type { Score } from '../report/results.ts';
import type { Servers } from '../servers.ts';
import { type Figure, median, UNITS } from './figures.ts';
import type { Job, Setting, Workload } from './job.ts';
import { type Outcome, runRound } from './round.ts';

/** One contender at one setting, and its rounds so far. */
export class Entry {
  readonly job: Job;
  outcomes: Outcome[] = [];
  failure: string | undefined;

  constructor(
    readonly contender: Contender,
    setting: Setting,
    workload: Workload,
    readonly servers: Servers,
  ) {
    this.job = { contender: contender.file, setting, workload, site: servers.site };
  }

  get setting(): string {
    const { version, client, via, connections, delayMs } = this.job.setting;
    return [version, client, via, connections && `pool of ${connections}`, delayMs && `retry ${delayMs} ms`]
      .filter(Boolean)
      .join(', ');
  }

  get cutOff(): boolean {
    return this.outcomes.some((outcome) => outcome.cutOff);
  }

  /** An entry that has failed or been cut off plays no more: what it has shown stands. */
  async play(roundMs: number): Promise<void> {
    if (this.failure || this.cutOff) return;
    try {
      this.outcomes.push(await runRound(this.job, this.servers, roundMs));
    } catch (error) {
      const { message } = error as Error;
      console.error(`${this.contender.name} (${this.setting}) failed: ${message}`);
      this.failure = message.split('\n')[0];
      this.outcomes = [];
    }
  }

  /** Drops the rounds that were for screening or warming up. */
  forget(): void {
    if (!this.cutOff) this.outcomes = [];
  }

  score(figure: Figure): Score {
    const values = this.outcomes.map(({ figures }) => figures[figure]);
    const score = { name: this.contender.name, setting: this.setting, value: median(values), rounds: values };
    return this.cutOff && UNITS[figure] !== '/s' ? { ...score, cutOff: true } : score;
  }
}

/** Those that have the figure, best first. Of two that were cut off, the one that got further is the better. */
export function ranked(entries: readonly Entry[], figure: Figure): Entry[] {
  const sign = UNITS[figure] === '/s' ? -1 : 1;
  return entries
    .filter((entry) => !Number.isNaN(entry.score(figure).value))
    .sort((a, b) => {
      if (sign < 0 || !(a.cutOff || b.cutOff)) return sign * (a.score(figure).value - b.score(figure).value);
      return +a.cutOff - +b.cutOff || b.score('throughput').value - a.score('throughput').value;
    });
}
