/** The servers' clocks may run this much faster than ours. */
const DRIFT = 0.01;

/**
 * Until when a session cannot have expired. The leader expires it one timeout after it last heard of it.
 *
 * An answered read proves nothing, as a follower that is cut off still answers reads. Nor does a write prove that the
 * leader heard of the session then: a follower reports its sessions only when the leader pings it, each half tick. A
 * confirmed write does prove that the follower has reported what it had answered half a tick before the write was
 * sent. A timeout is at least two ticks, so that is at most a quarter of the timeout.
 */
export class Trust {
  /** On the clock of `performance.now()`. */
  until = 0;
  private timeoutMs = 0;
  /** Answered requests that the leader may not have heard of yet, the oldest first. */
  private contacts: { sentAt: number; answeredAt: number }[] = [];

  /** Making or resuming a session goes through the leader itself. What an earlier server had not reported is lost. */
  connected(sentAt: number, timeoutMs: number): void {
    this.timeoutMs = timeoutMs;
    this.contacts = [{ sentAt, answeredAt: -Infinity }];
  }

  answered(sentAt: number, answeredAt: number): void {
    if (sentAt - (this.contacts.at(-1)?.sentAt ?? -Infinity) < this.timeoutMs / 20) return;
    if (this.contacts.push({ sentAt, answeredAt }) > 20) this.contacts.shift();
  }

  /** `standalone`: there is one server, which is its own leader. */
  wrote(sentAt: number, answeredAt: number, standalone: boolean): void {
    const reportedBy = sentAt - this.timeoutMs / 4;
    const heardAt = standalone ? sentAt : this.contacts.findLast((each) => each.answeredAt <= reportedBy)?.sentAt;
    if (heardAt !== undefined) this.until = Math.max(this.until, heardAt + this.timeoutMs * (1 - DRIFT));
    this.answered(sentAt, answeredAt);
  }
}
