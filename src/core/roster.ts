const FIRST_SIZE = 64;

/**
 * Numbers its members, never with the same number twice, and finds them by it. A `Map` would do, but under constant
 * churn its discarded tables keep short-lived members alive until a full collection, which costs a sixth of a lock cycle.
 */
export class Roster<T extends { readonly serial: number }> {
  size = 0;
  /** A power of two in length. A member's place is its number modulo that. */
  private places = new Array<T | undefined>(FIRST_SIZE).fill(undefined);
  private latest = 0;

  /** A number for a member that is then added at once. Numbers whose place is taken are skipped. */
  nextSerial(): number {
    if (2 * this.size >= this.places.length) this.grow();
    do this.latest++;
    while (this.places[this.placeOf(this.latest)]);
    return this.latest;
  }

  add(member: T): void {
    this.places[this.placeOf(member.serial)] = member;
    this.size++;
  }

  get(serial: number): T | undefined {
    const member = this.places[this.placeOf(serial)];
    return member?.serial === serial ? member : undefined;
  }

  delete(member: T): void {
    const place = this.placeOf(member.serial);
    if (this.places[place] !== member) return;
    this.places[place] = undefined;
    if (--this.size === 0 && this.places.length > 64 * FIRST_SIZE) this.places.length = FIRST_SIZE;
  }

  /** Oldest first. */
  toArray(): T[] {
    return this.places.filter((member) => member !== undefined).sort((a, b) => a.serial - b.serial);
  }

  private placeOf(serial: number): number {
    return serial & (this.places.length - 1);
  }

  private grow(): void {
    const members = this.places;
    this.places = new Array<T | undefined>(2 * members.length).fill(undefined);
    for (const member of members) if (member) this.places[this.placeOf(member.serial)] = member;
  }
}
