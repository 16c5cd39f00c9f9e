import { readFileSync } from 'node:fs';
import { Socket } from 'node:net';
import type { Address } from '../../address.ts';
import { checkOptions, checkText, wrongType } from '../../check.ts';

export interface ServerSettings {
  /** Undefined with `socket`. */
  readonly host: string | undefined;
  readonly port: number;
  readonly socket: string | undefined;
  readonly user: string | undefined;
  readonly password: string | undefined;
  readonly database: string | undefined;
  /** All options, from the URL and beside it. */
  readonly given: Record<string, unknown>;
  /** Undefined for a plain connection. */
  readonly tls: { options: object; checkName: boolean } | undefined;
}

export const CONNECT_MS = 5000;
/** At most five statements run at once. The rest is room for connections that hang while they are being made. */
export const POOL_SIZE = 10;

const SSL_MODES = ['disable', 'require', 'verify-full', 'verify-ca', 'no-verify'];

/** Reads a `postgres:` or `mysql:` URL. The first of the driver's own options is the path of a Unix socket. */
export function serverSettings(
  address: Address,
  options: Record<string, unknown>,
  [socketOption, ...otherOptions]: [string, ...string[]],
  defaultPort: number,
): ServerSettings {
  const known = ['table', 'ssl', 'sslmode', 'sslrootcert', socketOption, ...otherOptions];
  const given = checkOptions<Record<string, unknown>>({ ...address.query, ...options }, known);
  const socket = given[socketOption] === undefined ? undefined : checkText(socketOption, given[socketOption], 1, 4096);
  const [server, ...others] = address.hosts;
  if (others.length > 0 || !(server || socket)) {
    throw new TypeError(`url must name one server, as in ${address.scheme}://user:password@host/database`);
  }
  return {
    host: socket ? undefined : server?.host,
    port: server?.port ?? defaultPort,
    socket,
    user: address.username,
    password: address.password,
    database: address.path.slice(1) || undefined,
    given,
    tls: tlsOf(given),
  };
}

/** A URL's query has no booleans. */
export function fromText(value: unknown): unknown {
  return value === 'true' || (value === 'false' ? false : value);
}

function tlsOf({ ssl, sslmode, sslrootcert }: Record<string, unknown>): ServerSettings['tls'] {
  const flag = fromText(ssl);
  if (flag !== undefined && typeof flag !== 'boolean' && (typeof flag !== 'object' || flag === null)) {
    throw wrongType('ssl', 'true, false or an object of TLS options', ssl);
  }
  const mode = sslmode ?? (flag || sslrootcert !== undefined ? 'verify-full' : 'disable');
  if (!SSL_MODES.includes(mode as string)) throw new TypeError(`sslmode must be one of ${SSL_MODES.join(', ')}`);
  if (mode === 'disable' ? flag : flag === false) throw new TypeError('ssl contradicts sslmode or sslrootcert');
  if (mode === 'disable') return undefined;
  const ca = sslrootcert === undefined ? {} : { ca: readFileSync(checkText('sslrootcert', sslrootcert, 1, 4096)) };
  const options = { rejectUnauthorized: mode !== 'no-verify', ...ca, ...(flag as object) };
  return { options, checkName: mode !== 'verify-ca' && options.rejectUnauthorized };
}

/** Whether a TLS handshake failed on the server's certificate, which will be no better the next time. */
export function isBadCertificate(error: unknown): boolean {
  const { code, message } = error as NodeJS.ErrnoException;
  return /CERT|UNABLE_TO_VERIFY/.test(String(code)) || (code === 'HANDSHAKE_SSL_ERROR' && /cert/i.test(message));
}

/** The sockets of a pool that we own. A driver's own goodbye waits for a server that may never answer. */
export class Sockets {
  private readonly open = new Set<Socket>();

  create(): Socket {
    const socket = new Socket();
    this.open.add(socket);
    return socket.once('close', () => this.open.delete(socket));
  }

  /** Lets goodbyes be written, without keeping the process alive for them. */
  close(): void {
    for (const socket of this.open) socket.unref();
    setTimeout(() => {
      for (const socket of this.open) socket.destroy();
    }, 100).unref();
  }
}
