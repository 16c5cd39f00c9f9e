import type { Locks } from '../locks.ts';
import type { ClaimInfo, LockState, RevokeOptions } from '../types.ts';
import { formatDuration } from './durations.ts';
import { EXIT, Failure } from './exit.ts';
import { print, printTable, quote } from './terminal.ts';

const HEADINGS = ['MODE', 'AGE', 'LEFT', 'TOKEN'];

function columns(claim: ClaimInfo, now: number): string[] {
  const { foreign, limit, expiresAt } = claim;
  return [
    limit !== null && limit > 1 ? `${claim.weight} of ${limit}` : claim.mode,
    foreign ? '-' : formatDuration(now - claim.since),
    expiresAt === null ? '-' : formatDuration(expiresAt - now),
    String(claim.token ?? '-'),
  ];
}

const ownerOf = (claim: ClaimInfo): string => claim.foreign ?? claim.owner;

function mostContendedFirst(a: LockState, b: LockState): number {
  return b.waiters.length - a.waiters.length || b.holders.length - a.holders.length || (a.name < b.name ? -1 : 1);
}

export async function list(locks: Locks, prefix: string, json: boolean): Promise<void> {
  const byName = new Map<string, LockState>();
  for await (const state of locks.list(prefix)) byName.set(state.name, state);
  const states = [...byName.values()].sort(mostContendedFirst);
  if (json) return print(JSON.stringify(states));
  const rows = states.map(({ name, now, holders: [first, ...others], waiters }) => [
    name,
    first ? ownerOf(first) + (others.length > 0 ? ` and ${others.length} more` : '') : '-',
    ...(first ? columns(first, now) : HEADINGS.map(() => '-')),
    String(waiters.length),
  ]);
  printTable([['NAME', 'HOLDER', ...HEADINGS, 'WAITERS'], ...rows]);
}

export async function show(locks: Locks, name: string, json: boolean): Promise<void> {
  const state = await locks.inspect(name);
  const { now, holders, waiters } = state;
  if (json) return print(JSON.stringify(state));
  if (holders.length + waiters.length === 0) return print(`${quote(name)} is free`);
  const row = (claim: ClaimInfo, status: string) => [
    claim.revoked ? 'revoked' : claim.detached ? 'detached' : status,
    ownerOf(claim),
    ...columns(claim, now),
    claim.id,
    JSON.stringify(claim.meta ?? undefined) ?? '',
  ];
  printTable([
    ['STATE', 'OWNER', ...HEADINGS, 'ID', 'META'],
    ...holders.map((claim) => row(claim, 'holding')),
    ...waiters.map((claim) => row(claim, 'waiting')),
  ]);
}

export async function revoke(locks: Locks, name: string, { id, force }: RevokeOptions): Promise<void> {
  if (!(await locks.revoke(name, { id, force }))) {
    const who = id === undefined ? 'no holder' : `no holder with the id ${quote(id)}`;
    throw new Failure(EXIT.no, `${quote(name)} has ${who} that could be revoked`);
  }
  const next = force ? 'now' : 'when the holder has stopped or its lease ends';
  print(`Revoked ${quote(name)}. The next waiter enters ${next}.`);
}
