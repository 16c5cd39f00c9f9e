import { isFinal } from '../errors.ts';
import type { Answer, Step } from '../store.ts';
import { attempt, backoffMs, unsupported } from './failure.ts';
import type { Lease } from './lease.ts';
import { release } from './release.ts';

/** Asks the store for a claim or, once it has it, where the claim stands, and acts on the answer. */
export function ask(lease: Lease, now: number): void {
  const ttlMs = lease.renewing ? lease.ttlMs : 0;
  const reply = attempt(request, lease);
  if (!(reply instanceof Promise)) {
    answered(lease, reply, now, ttlMs, now);
    return;
  }
  if (!lease.hold) lease.party.line.asked(now);
  lease.inFlight = true;
  // If no answer comes, ask again: perhaps on a new connection, or of a new primary.
  if (!lease.over) lease.plan(now + lease.intervalMs);
  reply.then(
    (answer) => answered(lease, answer, now, ttlMs, performance.now()),
    (error) => failed(lease, error),
  );
}

/** One renewal whose outcome the holder waits for. Throws if the outcome is unknown. */
export async function askToExtend(lease: Lease, ttlMs: number): Promise<void> {
  const sentAt = performance.now();
  if (!lease.check(sentAt)) return;
  // Never less than the holder already counts on: a store that has forgotten the claim puts it back for this long.
  const spanMs = Math.max(ttlMs, lease.renewing ? lease.ttlMs : Math.ceil(lease.expiry - sentAt));
  lease.ttlMs = spanMs;
  answered(lease, await lease.engine.link.renew(lease, true), sentAt, spanMs, performance.now());
}

function request(lease: Lease): Step<Answer> {
  const { link } = lease.engine;
  const { resumes } = lease.party.terms;
  if (lease.confirmed) return link.renew(lease, lease.renewing);
  if (resumes === undefined) return link.acquire(lease);
  if (!link.resume) throw unsupported('resume');
  return link.resume(lease, resumes);
}

/** `ttlMs` is what the request extended a held claim by. */
function answered(lease: Lease, answer: Answer, sentAt: number, ttlMs: number, now: number): void {
  const { state } = answer;
  const { party, engine } = lease;
  lease.inFlight = false;
  engine.throttle.heardAt = now;
  engine.throttle.settle(lease.ticket);
  if (!lease.check(now)) {
    // A slow first request may have reached the store after the release that was meant to undo it.
    if (!lease.confirmed && (state === 'held' || state === 'waiting')) void release(lease, now);
    return;
  }
  lease.failures = 0;
  lease.cause = state === 'paused' ? answer.cause : undefined;
  if (!lease.hold || party.callers.size > 0) party.line.heard(lease.cause, now - sentAt);

  if (state === 'held') held(lease, answer, sentAt, Math.min(ttlMs, lease.ttlMs), now);
  else if (state === 'waiting') waiting(lease, answer, sentAt, now);
  else if (state === 'paused') paused(lease, answer.retryMs, now);
  else if (!lease.confirmed && (state === 'busy' || party.terms.resumes)) refused(lease);
  else if (state !== 'busy') lease.lose(state === 'revoked' ? state : 'removed');
}

function held(lease: Lease, answer: Answer & { state: 'held' }, sentAt: number, ttlMs: number, now: number): void {
  if (lease.token && lease.token !== answer.token) {
    lease.lose('removed');
    return;
  }
  const spare = !lease.confirmed;
  lease.token = answer.token;
  lease.longEnough = true;
  lease.plan(lease.confirm(sentAt, ttlMs, answer.trustedUntil, now));
  if (lease.check(now) && !lease.hold) lease.offer(now);
  if (spare) lease.party.widen(2, now);
}

function waiting(lease: Lease, answer: Answer & { state: 'waiting' }, sentAt: number, now: number): void {
  if (lease.token) return;
  const checkInAt = lease.confirm(sentAt, lease.queueMs, answer.trustedUntil, now);
  lease.plan(Math.min(checkInAt, now + Math.max(answer.retryMs ?? Infinity, 1)));
  const { early } = lease;
  lease.early = 0;
  if (early) lease.wake(Math.max(early, 0));
}

function paused(lease: Lease, retryMs: number, now: number): void {
  if (lease.hold) lease.plan(now + Math.max(Math.min(retryMs, lease.intervalMs / 3), 1));
  else if (lease.party.terms.waitMs === 0) lease.party.callers.first?.giveUp(now, 0);
  else void lease.end(now, Math.max(retryMs, 1));
}

/** The store kept nothing of a claim that would not queue, so there is nothing to release. */
function refused(lease: Lease): void {
  lease.expiry = 0;
  lease.party.callers.first?.refuse();
}

function failed(lease: Lease, error: unknown): void {
  lease.inFlight = false;
  lease.engine.throttle.settle(lease.ticket);
  if (lease.over) return;
  lease.cause = error;
  if (!lease.hold && isFinal(error)) {
    lease.party.fail(error);
    return;
  }
  if (!lease.hold) lease.party.line.trouble = error;
  lease.plan(performance.now() + backoffMs(++lease.failures, Math.min(lease.intervalMs / 3, 500)));
}
