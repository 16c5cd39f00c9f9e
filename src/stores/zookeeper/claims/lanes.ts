import type { StoreContext } from '../../../store.ts';
import type { Settings } from '../settings.ts';
import { Crowding } from './crowding.ts';
import type { Entry } from './entry.ts';
import { Lane, type Shared } from './lane.ts';
import type { Line } from './line.ts';

/** A server takes 60 connections from one address by default. */
export const MOST_LANES = 32;

/** A session timeout is a signed 32-bit number. */
const LONGEST_SESSION_MS = 2 ** 31 - 1;
const CLOSE_MS = 450;

/**
 * A link's sessions. Most links only ever have the first, whose timeout is the instance's ttl. Another is opened for
 * claims with a shorter ttl, or when one is full.
 */
export class Lanes implements Shared {
  readonly first: Lane;
  readonly entries = new Map<string, Entry>();
  readonly onArrival = new Crowding();
  readonly onLeaving = new Crowding();
  readonly settings: Settings;
  readonly context: StoreContext;
  private all: Lane[];

  constructor(settings: Settings, context: StoreContext) {
    this.settings = settings;
    this.context = context;
    this.first = new Lane(this, Math.min(Math.floor(context.ttlMs), LONGEST_SESSION_MS));
    this.all = [this.first];
  }

  /** A lane with room, whose session ends within `ttlMs` of silence. Halving keeps the kinds of session few. */
  pick(ttlMs: number, bytes: number): Lane | undefined {
    let askedMs = this.first.askedMs;
    while (askedMs > ttlMs) askedMs = Math.floor(askedMs / 2);
    let lane = this.all.find((each) => each.askedMs === askedMs && each.hasRoom(bytes));
    if (!lane && this.all.length < MOST_LANES) {
      lane = new Lane(this, askedMs);
      this.all.push(lane);
    }
    return lane;
  }

  /** The lines of a name that have steps under way. */
  busyLines(path: string, except?: Lane): Line[] {
    const lines: Line[] = [];
    for (const lane of this.all) {
      const line = lane === except ? undefined : lane.lines.get(path);
      if (line?.isBusy) lines.push(line);
    }
    return lines;
  }

  /** Closes the further sessions that have had no claim since the last call. */
  closeUnused(): void {
    this.all = this.all.filter((lane) => {
      const keep = lane === this.first || lane.used;
      lane.used = lane.isInUse();
      if (!keep) lane.session.close(CLOSE_MS);
      return keep;
    });
  }

  /** Ending a session deletes its claims, but only its lines delete the nodes of their names. */
  async close(): Promise<void> {
    for (const entry of this.entries.values()) entry.line.leave(entry);
    await Promise.all(
      this.all.map(async (lane) => {
        await lane.drained(CLOSE_MS);
        await lane.session.close(CLOSE_MS);
      }),
    );
  }
}
