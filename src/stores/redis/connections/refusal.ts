import { StoreUnavailableError } from '../../../errors.ts';
import type { Wire } from './wire.ts';

const REFUSED_LOGIN =
  /^(NOAUTH|WRONGPASS|DENIED|ERR (AUTH|Client sent AUTH|invalid password|Protocol error: unauthenticated))/;
const REFUSED_SETUP =
  /^(NOPERM|ERR (DB index|SELECT is not|unknown (sub)?command|This instance has cluster|No such master))/i;
const REFUSED_TLS = /CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$|^ERR_SSL_.*(UNKNOWN_CA|WRONG_VERSION)|^ERR_OSSL_/;

/** A driver's error is never the cause: it can list the arguments of AUTH, and so can the end of Redis's own text. */
function refusal(label: string, error: Error): StoreUnavailableError {
  const reason = error.message.replace(/,? with args beginning.*/s, '');
  return new StoreUnavailableError(`Redis at ${label} refused the connection: ${reason}`);
}

/** To a long command from a client that has not logged in, Redis may just hang up. To a short one it says why. */
export function checkLogin(wire: Wire): Promise<unknown> {
  return wire.send(['PING']).catch((error: Error) => {
    if (REFUSED_LOGIN.test(error.message)) throw error;
  });
}

/** The error to report for a failed command: final if the credentials are at fault. */
export function commandError(label: string, error: Error): Error {
  return REFUSED_LOGIN.test(error.message) ? refusal(label, error) : error;
}

/** The error to report for a connection that failed or was lost: final if trying again cannot help. */
export function connectionError(label: string, error: Error): Error {
  if (REFUSED_TLS.test((error as NodeJS.ErrnoException).code ?? '')) {
    return new StoreUnavailableError(`TLS with Redis at ${label} failed: ${error.message}`, { cause: error });
  }
  if (REFUSED_LOGIN.test(error.message) || REFUSED_SETUP.test(error.message)) return refusal(label, error);
  return 'command' in error ? new Error(error.message) : error;
}

export function isRefusal(error: Error): boolean {
  return error instanceof StoreUnavailableError;
}

export function clientEnded(): StoreUnavailableError {
  return new StoreUnavailableError('The Redis client is closed: connect it before use, and end it after the locks');
}
