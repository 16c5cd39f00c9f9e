/** Something that wants to be called at a `performance.now()`. `slot` is -1 while it is not set. */
export interface Timed {
  at: number;
  slot: number;
  fire(now: number): void;
}

/** A timer this late means that the process stalled, and replies may be waiting unread. */
export const STALL_MS = 50;
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** One timer for every deadline of an instance, over a binary heap. It keeps the process alive while any is set. */
export class Timers {
  private readonly heap: Timed[] = [];
  private handle: NodeJS.Timeout | undefined = undefined;
  private armedFor = Infinity;
  private stopped = false;

  set(item: Timed, at: number): void {
    item.at = at;
    if (item.slot < 0) {
      item.slot = this.heap.push(item) - 1;
      if (item.slot === 0) this.handle?.ref();
    }
    this.sift(item, item.slot);
    if (at < this.armedFor) this.arm(at);
  }

  /** The timer stays armed: most deadlines are cleared long before they are due, and the next one is later still. */
  clear(item: Timed): void {
    const slot = item.slot;
    if (slot < 0) return;
    item.slot = -1;
    const last = this.heap.pop() as Timed;
    if (last !== item) this.sift(last, slot);
    else if (slot === 0) this.handle?.unref();
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.handle);
  }

  private arm(at: number): void {
    if (this.stopped) return;
    clearTimeout(this.handle);
    this.armedFor = at;
    this.handle = setTimeout(this.run, Math.min(Math.max(Math.ceil(at - performance.now()), 1), LONGEST_TIMEOUT_MS));
  }

  private readonly run = (): void => {
    const now = performance.now();
    this.armedFor = -Infinity;
    for (let item = this.heap[0]; item && item.at <= now; item = this.heap[0]) {
      this.clear(item);
      item.fire(now);
    }
    this.armedFor = Infinity;
    if (this.heap[0]) this.arm(this.heap[0].at);
  };

  private sift(item: Timed, from: number): void {
    const heap = this.heap;
    let slot = from;
    while (slot > 0 && (heap[(slot - 1) >> 1] as Timed).at > item.at) slot = this.move((slot - 1) >> 1, slot);
    for (let child = 2 * slot + 1; child < heap.length; child = 2 * slot + 1) {
      if (child + 1 < heap.length && (heap[child + 1] as Timed).at < (heap[child] as Timed).at) child++;
      if ((heap[child] as Timed).at >= item.at) break;
      slot = this.move(child, slot);
    }
    heap[slot] = item;
    item.slot = slot;
  }

  private move(from: number, to: number): number {
    const item = this.heap[from] as Timed;
    this.heap[to] = item;
    item.slot = to;
    return from;
  }
}
