/** One timer, set for the earliest time that has been asked for. */
export class Alarm {
  readonly #ring: () => void;
  #next: { readonly at: number; readonly timer: NodeJS.Timeout } | undefined;
  #stopped = false;

  constructor(ring: () => void) {
    this.#ring = ring;
  }

  /** `at` is a `performance.now()`. Only an alarm that is `awaited` keeps the process alive. */
  ringBy(at: number, awaited: boolean): void {
    if (this.#stopped) return;
    if (!this.#next || at < this.#next.at) {
      this.clear();
      this.#next = { at, timer: setTimeout(this.#ring, Math.max(0, at - performance.now())).unref() };
    }
    if (awaited) this.#next.timer.ref();
  }

  /** Whoever it rings for calls this, before setting it again. */
  clear(): void {
    clearTimeout(this.#next?.timer);
    this.#next = undefined;
  }

  stop(): void {
    this.#stopped = true;
    this.clear();
  }
}
