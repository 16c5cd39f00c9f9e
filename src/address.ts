export interface Host {
  /** Without the brackets of an IPv6 address. */
  readonly host: string;
  readonly port: number | undefined;
}

/** A store's URL, decoded. `URL` alone will not do: it cannot read a list of hosts. */
export interface Address {
  /** In lower case, without the colon. */
  readonly scheme: string;
  readonly username: string | undefined;
  readonly password: string | undefined;
  readonly hosts: readonly Host[];
  /** With its leading slash, if it has one. */
  readonly path: string;
  readonly query: Readonly<Record<string, string>>;
}

const URL_PARTS = /^([a-z][a-z\d+]*):(?:\/\/(?:([^:/?#]*)(?::([^/?#]*))?@)?([^/?#]*))?([^?#]*)(?:\?([^#]*))?$/i;
const HOST_PARTS = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/i;

/** No error quotes the URL: in a malformed one, the password could be anywhere. */
function malformed(problem: string): TypeError {
  return new TypeError(`url ${problem}. In a password or a path, percent-encode any of / ? # @ %`);
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw malformed('has a bad percent-escape');
  }
}

function parseHost(text: string): Host {
  const [, ipv6, name, digits] = HOST_PARTS.exec(text) ?? [];
  const host = ipv6 ?? name;
  const port = digits === undefined ? undefined : Number(digits);
  if (host === undefined) throw malformed('has a host that is not of the form host or host:port');
  if (port !== undefined && (port < 1 || port > 65_535)) throw malformed('has a port outside 1 to 65535');
  return { host, port };
}

export function parseAddress(url: string): Address {
  const [, scheme, username, password, hosts, path = '', query] = URL_PARTS.exec(url) ?? [];
  if (scheme === undefined) throw malformed('must look like redis://127.0.0.1:6379 or file:locks.db');
  // redis://:12/34@host would otherwise be read as a port and a path, and the path be quoted in an error.
  if (hosts && path.includes('@')) throw malformed('has an @ after its host');
  return {
    scheme: scheme.toLowerCase(),
    username: username ? decode(username) : undefined,
    password: password ? decode(password) : undefined,
    hosts: hosts ? hosts.split(',').map(parseHost) : [],
    path: decode(path),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}
