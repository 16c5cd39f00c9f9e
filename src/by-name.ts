const FEWEST_REMOVALS = 1024;

/**
 * A map for names that come and go. V8 links each table that a `Map` has outgrown to the next, so once one of them is old,
 * every later one survives the young collections with all that it held, which costs a fifth of a lock cycle. Moving to a
 * new `Map` now and then cuts that chain.
 */
export class ByName<T> {
  private map = new Map<string, T>();
  private removals = 0;

  get size(): number {
    return this.map.size;
  }

  get(name: string): T | undefined {
    return this.map.get(name);
  }

  set(name: string, value: T): void {
    this.map.set(name, value);
  }

  delete(name: string): void {
    this.map.delete(name);
    if (++this.removals < FEWEST_REMOVALS + 16 * this.map.size) return;
    this.removals = 0;
    this.map = new Map(this.map);
  }

  /** A copy, so that names may leave while it is walked. */
  entries(): [string, T][] {
    return [...this.map];
  }
}
