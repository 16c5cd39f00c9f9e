import type { Answer } from '../../store.ts';
import type { Report } from '../redis/batcher.ts';
import { Code } from '../redis/protocol.ts';
import type { Poll } from './poll.ts';
import { LEAST_TOKEN } from './protocol.ts';
import type { Quorum } from './quorum.ts';

/** A node that comes back says nothing of it, so a claim that it could help asks this often. */
const ABSENT_RETRY_MS = 250;

export const GONE: Answer = { state: 'gone' };
export const REVOKED: Answer = { state: 'revoked' };

export function hasVoted(answer: number): boolean {
  return answer > 0;
}

/**
 * A node that votes and records the proposal answers `Code.yes` plus the weight of its other votes for the name. One that
 * votes but wants a second round answers with the least token that it would record.
 */
export function isAcceptance(answer: number): boolean {
  return answer > 0 && answer < LEAST_TOKEN;
}

export function ayes(poll: Poll<number>): number {
  let count = 0;
  for (const answer of poll.answers) if (hasVoted(answer ?? 0)) count++;
  return count;
}

export function acceptances(poll: Poll<number>): number {
  let count = 0;
  for (const answer of poll.answers) if (isAcceptance(answer ?? 0)) count++;
  return count;
}

export function carried(poll: Poll<number>): boolean {
  return ayes(poll) >= poll.majority;
}

/** Whether most nodes have voted for a claim, or so many against it that they cannot. */
export function settled(poll: Poll<number>): boolean {
  return carried(poll) || poll.blocks(poll.answered - ayes(poll) - poll.count(Code.paused));
}

/** Whether so many nodes have told a claim to wait that it cannot win. */
export function isBarred(poll: Poll<number>): boolean {
  return poll.blocks(waitsOf(poll).length);
}

/** How long each node that said so wants the claim to wait. */
function waitsOf(poll: Poll<number>): number[] {
  const times: number[] = [];
  for (const answer of poll.answers)
    if (answer !== undefined && answer <= Code.waiting) times.push(Code.waiting - answer);
  return times;
}

/** The answer for a poll in which too few nodes were out of their recovery grace to decide it, if that is so. */
export function pauseOf(poll: Poll<number>, { nodes, pauses }: Quorum): Answer | undefined {
  const missing = poll.majority - (poll.answered - poll.count(Code.paused));
  if (missing <= 0) return undefined;
  const reports = nodes
    .filter(({ index }) => poll.answers[index] === Code.paused)
    .map(({ report }) => report as Report);
  const answer = pauses.answer(reports.sort((a, b) => a.pauseMs - b.pauseMs)[missing - 1] as Report);
  if (answer.state !== 'paused' || poll.answered === nodes.length) return answer;
  return { ...answer, retryMs: Math.min(answer.retryMs, ABSENT_RETRY_MS) };
}

/** When a claim that was refused should ask again if it is not invited: once enough nodes could have changed their minds. */
export function retryMsOf(poll: Poll<number>): number {
  const times = waitsOf(poll);
  const retryMs = times.sort((a, b) => a - b)[Math.min(poll.majority - ayes(poll), times.length) - 1];
  return poll.blocks(times.length) ? (retryMs as number) : Math.min(retryMs ?? Infinity, ABSENT_RETRY_MS);
}
