import { checkNumber, checkText } from '../../check.ts';

export interface RedisStoreOptions {
  /** The key is the client's own key prefix, then this, then the name. Default `lock:`. */
  prefix?: string | undefined;
  /**
   * The pause in new grants after a server may have forgotten locks, and so the longest that a holder trusts a silent
   * server. Services that share names must agree on it; 0 turns it off. Default: the instance's `ttlMs`, kept between
   * 10 and 60 s.
   */
  recoveryGraceMs?: number | undefined;
}

export const STORE_OPTIONS = ['prefix', 'recoveryGraceMs'];

export interface Settings {
  readonly prefix: string;
  graceMs(ttlMs: number): number;
}

export function readSettings({ prefix = 'lock:', recoveryGraceMs }: RedisStoreOptions): Settings {
  checkText('prefix', prefix, 0, 512);
  if (recoveryGraceMs !== undefined && recoveryGraceMs !== 0) {
    checkNumber('recoveryGraceMs, unless it is 0,', recoveryGraceMs, 100, 86_400_000);
  }
  return { prefix, graceMs: (ttlMs) => Math.ceil(recoveryGraceMs ?? Math.min(Math.max(ttlMs, 10_000), 60_000)) };
}

/** The store's options from a URL's query, where they are text, under those given in code. */
export function readUrlSettings(query: Readonly<Record<string, string>>, options: RedisStoreOptions): Settings {
  const graceText = query.recoveryGraceMs;
  return readSettings({
    prefix: options.prefix ?? query.prefix,
    recoveryGraceMs: options.recoveryGraceMs ?? (graceText === undefined ? undefined : Number(graceText.trim() || NaN)),
  });
}
