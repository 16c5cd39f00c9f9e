import { constants } from 'node:os';

/** From sysexits.h, and the shell's own two for a command that does not start. */
export const EXIT = { no: 1, usage: 64, unavailable: 69, failed: 70, lost: 75, cannotRun: 126, notFound: 127 } as const;

/** Ends the process with a status and, unless the message is empty, one line. */
export class Failure extends Error {
  readonly status: number;

  constructor(status: number, message = '') {
    super(message);
    this.status = status;
  }
}

export function statusOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal];
}

export function toFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const { code, message = String(error) } = error as { code?: string; message?: string };
  if (code === 'STORE_UNAVAILABLE') return new Failure(EXIT.unavailable, message);
  if (code === 'LOCK_LOST') return new Failure(EXIT.lost, message);
  return new Failure(error instanceof TypeError || error instanceof RangeError ? EXIT.usage : EXIT.failed, message);
}
