import { checkBoolean, checkInteger, checkNumber, checkOptions, checkText, wrongType } from '../check.ts';
import type { Share } from '../rule.ts';
import type { LockOptions, Mode } from '../types.ts';

/** A call's options, checked and with their defaults. */
export interface Terms extends Share {
  readonly waitMs: number;
  readonly signal: AbortSignal | undefined;
  readonly ttlMs: number;
  readonly renew: boolean;
  readonly maxHoldMs: number;
  readonly id: string | undefined;
  readonly meta: string | undefined;
  /** Whether to queue behind others. If not, the call gives null when `orNull`, and times out otherwise. */
  readonly wait: boolean;
  readonly orNull: boolean;
  /** The nonce of the detached claim that this call takes over. */
  readonly resumes: string | undefined;
}

export const LEASE_OPTIONS = ['ttlMs', 'renew', 'maxHoldMs'];
export const EXCLUSIVE_OPTIONS = ['waitMs', 'signal', ...LEASE_OPTIONS, 'id', 'meta'];
const LOCK_OPTIONS = [...EXCLUSIVE_OPTIONS, 'mode', 'limit', 'weight'];

export const DAY_MS = 86_400_000;
const MOST_PERMITS = 1_000_000_000;

export function checkName(name: unknown): string {
  return checkText('name', name, 1, 512);
}

export function checkId(id: unknown): string {
  return checkText('id', id, 1, 512);
}

export function checkTtl(ttlMs: unknown): number {
  return Math.ceil(checkNumber('ttlMs', ttlMs, 100, 30 * DAY_MS));
}

export function modeOf(share: Share): Mode {
  return share.limit === Infinity ? 'shared' : 'exclusive';
}

export function defaultTerms(ttlMs: number): Terms {
  return {
    weight: 1,
    limit: 1,
    waitMs: 60_000,
    signal: undefined,
    ttlMs,
    renew: true,
    maxHoldMs: Infinity,
    id: undefined,
    meta: undefined,
    wait: true,
    orNull: false,
    resumes: undefined,
  };
}

export function readTerms(options: LockOptions | undefined, defaults: Terms, known = LOCK_OPTIONS): Terms {
  if (options === undefined) return defaults;
  const { waitMs, signal, ttlMs, renew, maxHoldMs, id, meta, weight } = checkOptions(options, known);
  const limit = readLimit(options);
  return {
    weight: weight === undefined ? 1 : checkInteger('weight', weight, 1, limit),
    limit,
    waitMs: waitMs === undefined ? defaults.waitMs : checkNumber('waitMs', waitMs, 0, Infinity),
    signal: signal === undefined ? undefined : checkSignal(signal),
    ttlMs: ttlMs === undefined ? defaults.ttlMs : checkTtl(ttlMs),
    renew: renew === undefined || checkBoolean('renew', renew),
    maxHoldMs: maxHoldMs === undefined ? Infinity : checkNumber('maxHoldMs', maxHoldMs, 1, Infinity),
    id: id === undefined ? undefined : checkId(id),
    meta: meta === undefined ? undefined : readMeta(meta),
    wait: defaults.wait && waitMs !== 0,
    orNull: defaults.orNull,
    resumes: undefined,
  };
}

function readLimit({ mode, limit, weight }: LockOptions): number {
  if (mode === 'shared') {
    if (limit === undefined && weight === undefined) return Infinity;
    throw new TypeError("limit and weight count permits, and do not go with mode: 'shared'");
  }
  if (mode !== undefined && mode !== 'exclusive') throw new TypeError("mode must be 'exclusive' or 'shared'");
  const permits = limit === undefined ? 1 : checkInteger('limit', limit, 1, MOST_PERMITS);
  if (typeof weight === 'number' && weight > permits) {
    throw new RangeError(`weight ${weight} is above limit ${permits}, so it could never be granted`);
  }
  return permits;
}

function checkSignal(signal: AbortSignal): AbortSignal {
  // By shape: a test runner's sandbox has an AbortSignal class of its own.
  if (typeof signal?.aborted === 'boolean' && typeof signal.addEventListener === 'function') return signal;
  throw wrongType('signal', 'an AbortSignal', signal);
}

function readMeta(meta: unknown): string {
  let json: string | undefined;
  try {
    json = JSON.stringify(meta);
  } catch (cause) {
    throw new TypeError('meta cannot be written as JSON', { cause });
  }
  if (json === undefined) throw wrongType('meta', 'a JSON value', meta);
  return checkText('meta, as JSON,', json, 1, 1024);
}
