/** Each name counts for this much of the average. */
const WEIGHT = 1 / 16;

/**
 * How often, of late, somebody else has been on a name. A write that guesses this saves a read when it is right. When it
 * is wrong it fails its whole transaction, and the writes of all other names in it must be sent again.
 */
export class Crowding {
  private share = 0;

  get isRare(): boolean {
    return this.share < 0.25;
  }

  get isUsual(): boolean {
    return this.share > 0.9;
  }

  saw(others: boolean): void {
    this.share += (Number(others) - this.share) * WEIGHT;
  }
}
