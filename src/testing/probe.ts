import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isFinal } from '../errors.ts';
import type { Answer, Claim, Step, Store, StoreLink } from '../store.ts';
import { eventually } from './wait.ts';

export type ProbeClaim = { -readonly [K in keyof Claim]: Claim[K] };

const MOST_ATTEMPTS = 4;

/** A thrown error means "unknown", as when a first connection is slow, so the step is repeated as the core would. */
async function answerTo(step: () => Step<Answer>): Promise<Answer> {
  for (let attempts = 1; ; attempts++) {
    try {
      return await step();
    } catch (error) {
      if (isFinal(error) || attempts === MOST_ATTEMPTS) throw error;
    }
  }
}

/** Stands where the core would, but takes only the steps that a case asks for. */
export class Probe {
  readonly link: StoreLink;
  /** The tokens that the store has pushed, by nonce. */
  readonly pushed = new Map<string, number>();
  private readonly instance = randomBytes(8).toString('hex');
  private readonly ttlMs: number;
  private count = 0;

  constructor(store: Store, owner: string, ttlMs: number) {
    this.ttlMs = ttlMs;
    const ignore = (): void => {};
    this.link = store.open({
      instance: this.instance,
      owner,
      ttlMs,
      granted: (nonce, token) => this.pushed.set(nonce, token),
      revoked: ignore,
      wake: ignore,
      wakeAll: ignore,
      warn: ignore,
    });
  }

  /** An exclusive claim that waits, unless `fields` say otherwise. */
  claim(name: string, fields: Partial<Claim> = {}): ProbeClaim {
    const { ttlMs = this.ttlMs } = fields;
    const usual = { id: undefined, meta: undefined, weight: 1, limit: 1, turns: 1, fixed: false, wait: true };
    const state = { token: 0, expiry: performance.now() + ttlMs };
    return { name, nonce: `${this.instance}.${++this.count}`, ttlMs, queueMs: ttlMs, ...usual, ...state, ...fields };
  }

  /** Makes a claim and asks for it, waiting out a pause as the core does. */
  async ask(name: string, fields?: Partial<Claim>): Promise<{ claim: ProbeClaim; answer: Answer }> {
    for (;;) {
      const claim = this.claim(name, fields);
      const answer = this.accept(claim, await answerTo(() => this.link.acquire(claim)));
      if (answer.state !== 'paused') return { claim, answer };
      await this.link.release(claim);
      await sleep(answer.retryMs);
    }
  }

  /** Asks, and insists on the answer. */
  async expect(state: Answer['state'], name: string, fields?: Partial<Claim>): Promise<ProbeClaim> {
    const { claim, answer } = await this.ask(name, fields);
    assert.equal(answer.state, state);
    return claim;
  }

  async renew(claim: ProbeClaim, extend = true): Promise<Answer['state']> {
    return this.accept(claim, await answerTo(() => this.link.renew(claim, extend))).state;
  }

  /** Renews a waiting claim until it is held. */
  async granted(claim: ProbeClaim): Promise<void> {
    await eventually(async () => (await this.renew(claim)) === 'held');
    assert.equal(this.pushed.get(claim.nonce) ?? claim.token, claim.token, 'a pushed token is the token of the grant');
  }

  accept(claim: ProbeClaim, answer: Answer): Answer {
    if (answer.state === 'held') {
      claim.token ||= answer.token;
      assert.equal(answer.token, claim.token, 'the token of a claim never changes');
    }
    return answer;
  }

  async close(): Promise<void> {
    await this.link.close();
  }
}
