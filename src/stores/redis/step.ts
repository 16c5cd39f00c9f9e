import type { Report } from './batcher.ts';

/** Turns a step's raw answer into its result. */
export type Reader<T> = (value: unknown, report: Report) => T;

/** One step of a script, from when it is asked for until it is answered. */
export interface Step<T = unknown> {
  readonly op: number;
  readonly name: string;
  readonly nonce: string;
  readonly ttlMs: number;
  /** Neighbouring steps with the very same details share them in the batch. */
  readonly details: object | number;
  readonly read: Reader<T>;
  resolve(result: T): void;
  reject(error: unknown): void;
}
