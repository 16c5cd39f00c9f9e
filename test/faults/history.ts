import { createReadStream, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

/** Times are milliseconds on the machine's monotonic clock. */
export interface Hold {
  client: string;
  name: string;
  weight: number;
  limit: number;
  /** 0 if it has none. */
  token: number;
  from: number;
  to: number;
}

export interface Note {
  client: string;
  at: number;
  type: string;
  detail: string;
}

export interface Injected {
  /** A client's label, or "server". */
  target: string;
  fault: string;
  from: number;
  to: number;
}

export interface History {
  holds: Hold[];
  notes: Note[];
  faults: Injected[];
}

/** Reads what the clients wrote. The last line about a hold is the one that counts. */
export async function readHistory(folder: string, faults: Injected[]): Promise<History> {
  const history: History = { holds: [], notes: [], faults };
  for (const client of readdirSync(folder)) {
    const holds = new Map<number, Hold>();
    for await (const line of createInterface({ input: createReadStream(join(folder, client)) })) {
      // A kill can cut the last line short.
      if (!line.endsWith(']')) continue;
      const [kind, ...fields] = JSON.parse(line);
      if (kind === 'note') history.notes.push({ client, at: fields[0], type: fields[1], detail: fields[2] });
      else {
        const [number, name, weight, limit, token, from, to] = fields;
        holds.set(number, { client, name, weight, limit: limit || Infinity, token, from, to });
      }
    }
    for (const hold of holds.values()) history.holds.push(hold);
  }
  history.holds.sort((a, b) => a.from - b.from);
  return history;
}

/** The faults, holds and notes near a moment, with times counted from it. */
export function around({ holds, notes, faults }: History, at: number, name?: string): string {
  const time = (moment: number) => (moment - at).toFixed(1).padStart(9);
  const nearest = <T>(items: T[], timeOf: (item: T) => number, before: number, after: number) => [
    ...items.filter((item) => timeOf(item) <= at).slice(-before),
    ...items.filter((item) => timeOf(item) > at).slice(0, after),
  ];
  const sameName = holds.filter((hold) => hold.name === name);
  const relevant = notes.filter(
    ({ type, detail }) => !['lost', 'ran'].includes(type) || `${detail} `.startsWith(`${name} `),
  );
  const lines: [number, string][] = [
    ...nearest(faults, ({ from }) => from, 8, 1).map(({ target, fault, from, to }) => [
      from,
      `${time(to)}  FAULT ${target}: ${fault}`,
    ]),
    ...nearest(sameName, ({ from }) => from, 8, 3).map(({ client, weight, limit, token, from, to }) => [
      from,
      `${time(to)}  ${client} holds ${name}, ${weight} of ${limit}, token ${token}`,
    ]),
    ...nearest(
      relevant.toSorted((a, b) => a.at - b.at),
      (note) => note.at,
      8,
      2,
    ).map((note) => [note.at, `${' '.repeat(9)}  ${note.client} ${note.type}: ${note.detail.slice(0, 160)}`]),
  ];
  const rows = lines.sort(([a], [b]) => a - b).map(([from, text]) => `${time(from)} ${text}`);
  return [`${'from, ms'.padStart(9)} ${'to'.padStart(9)}`, ...rows].join('\n');
}
