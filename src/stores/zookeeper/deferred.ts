/** A promise that is settled from outside. */
export class Deferred {
  readonly done: Promise<void>;
  resolve!: () => void;
  reject!: (error: unknown) => void;

  constructor() {
    this.done = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
  }

  /** Waits for it, but no longer than `waitMs`. */
  async within(waitMs: number): Promise<void> {
    const timer = setTimeout(this.resolve, waitMs);
    await this.done;
    clearTimeout(timer);
  }
}
