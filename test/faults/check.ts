import type { History, Hold } from './history.ts';

export interface Violation {
  kind: 'overlap' | 'token' | 'repeat' | 'lost update' | 'stall' | 'error';
  at: number;
  name?: string;
  message: string;
}

// The checker does not import the rule: it must not share a mistake with what it checks.
const conflict = (a: Hold, b: Hold) => a.weight + b.weight > Math.min(a.limit, b.limit);

function checkName(name: string, holds: Hold[], found: Violation[]): void {
  let inside: Hold[] = [];
  /** The hold with the largest token so far, for each weight and limit. */
  const largest = new Map<string, Hold>();
  for (const hold of holds) {
    const at = hold.from;
    inside = [...inside.filter(({ to }) => to > at), hold];
    const load = inside.reduce((sum, { weight }) => sum + weight, 0);
    const limit = Math.min(...inside.map((each) => each.limit));
    if (load > limit) {
      const who = inside.map(({ client }) => client).join(', ');
      found.push({ kind: 'overlap', at, name, message: `${who} held ${name} together: ${load} of ${limit}` });
    }
    if (!hold.token) continue;
    for (const earlier of largest.values()) {
      if (!conflict(earlier, hold) || earlier.token < hold.token) continue;
      const message = `${hold.client} got token ${hold.token} for ${name} after ${earlier.client} had ${earlier.token}`;
      found.push({ kind: 'token', at, name, message });
    }
    const share = `${hold.weight}/${hold.limit}`;
    if (!(largest.get(share)?.token > hold.token)) largest.set(share, hold);
  }
}

/** A job may run again only if its success was not recorded, or a server was harmed and may have lost the record. */
function checkJobs({ notes, faults }: History, byName: Map<string, Hold[]>, found: Violation[]): void {
  const unrecorded = notes.filter(({ type }) => type === 'RUN_NOT_RECORDED');
  for (const { type, detail: name, client } of notes) {
    if (type !== 'ran' || unrecorded.some(({ detail }) => detail.includes(`"${name}"`))) continue;
    const runs = byName.get(name) ?? [];
    const success = runs.findLast((run) => run.client === client);
    const again = success && runs.find(({ from }) => from > success.from);
    if (!again || faults.some(({ target, from, to }) => target === 'server' && from < again.from && to > success.from))
      continue;
    found.push({ kind: 'repeat', at: again.from, name, message: `${again.client} ran ${name} after ${client} had` });
  }
}

/** `history.holds` is in the order in which they began. */
export function check(history: History): Violation[] {
  const found: Violation[] = [];
  const byName = new Map<string, Hold[]>();
  for (const hold of history.holds) {
    if (!byName.has(hold.name)) byName.set(hold.name, []);
    byName.get(hold.name).push(hold);
  }
  for (const [name, holds] of byName) checkName(name, holds, found);
  checkJobs(history, byName, found);
  for (const { type, at, client, detail } of history.notes) {
    if (type === 'unexpected') found.push({ kind: 'error', at, message: `${client} ${detail}` });
  }
  return found;
}
