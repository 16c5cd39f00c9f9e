import type { Ballot } from './ballot.ts';

/** How many invitations may be acted on at a time. */
const WINDOW = 512;

/**
 * Passes on the nodes' invitations, in order, as fast as the attempts that follow from them end. If a flood of them were
 * all taken up at once, the proposals would go stale in the queue, and each would need a second round.
 */
export class Invitations {
  private arriving: Ballot[] = [];
  /** The oldest is last. */
  private leaving: Ballot[] = [];
  private active = 0;

  add(ballot: Ballot): void {
    if (ballot.deferred) return;
    ballot.deferred = true;
    this.arriving.push(ballot);
    this.drain();
  }

  private drain(): void {
    while (this.active < WINDOW) {
      if (this.leaving.length === 0) [this.leaving, this.arriving] = [this.arriving.reverse(), this.leaving];
      const ballot = this.leaving.pop();
      if (!ballot) return;
      ballot.deferred = false;
      if (ballot.invite()?.then(this.ended, this.ended)) this.active++;
    }
  }

  private readonly ended = (): void => {
    this.active--;
    this.drain();
  };
}
