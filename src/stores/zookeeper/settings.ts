import { parseAddress } from '../../address.ts';
import { checkInteger, checkOptions, checkText, wrongType } from '../../check.ts';
import { checkRoot } from './layout.ts';

export interface ZooKeeperOptions {
  /** The servers of one ensemble: `'zk1:2181,zk2:2181'`, or an array of them. The port defaults to 2181. */
  hosts: string | readonly string[];
  /** The path under which each name has its node. Default `/lockstead`. */
  root?: string | undefined;
  /** Digest credentials. */
  username?: string | undefined;
  password?: string | undefined;
  /** Who may use the nodes that are made: only this user, which is the default with credentials, or anyone. */
  acl?: 'creator' | 'open' | undefined;
  /** How often what dead processes and old `once` runs left behind is cleaned away. Default 60 000. */
  sweepMs?: number | undefined;
}

export interface Server {
  readonly host: string;
  readonly port: number;
}

export interface Settings {
  readonly servers: readonly Server[];
  readonly root: string;
  /** A function, so that printing the settings shows no password. */
  readonly digest: (() => Buffer) | undefined;
  readonly acl: 'creator' | 'open';
  readonly sweepMs: number;
}

function serversOf(hosts: unknown): Server[] {
  const text = Array.isArray(hosts) && hosts.every((host) => typeof host === 'string') ? hosts.join() : hosts;
  if (typeof text !== 'string') throw wrongType('hosts', 'a string or an array of strings', hosts);
  const list = text.replace(/\s*,\s*/g, ',');
  if (!/^[^/?#@]+$/.test(list)) throw new TypeError('hosts must name one or more servers, such as zk1:2181,zk2:2181');
  return parseAddress(`zookeeper://${list}`).hosts.map(({ host, port = 2181 }) => ({ host, port }));
}

function digestOf({ username, password }: ZooKeeperOptions): Settings['digest'] {
  if (username === undefined && password === undefined) return undefined;
  const user = checkText('username', username, 1, 1_024);
  if (user.includes(':')) throw new TypeError('username must not contain a colon');
  const digest = `${user}:${checkText('password', password, 1, 1_024)}`;
  return () => Buffer.from(digest);
}

export function settingsOf(options: ZooKeeperOptions): Settings {
  checkOptions(options, ['hosts', 'root', 'username', 'password', 'acl', 'sweepMs']);
  const digest = digestOf(options);
  const { root = '/lockstead', acl = digest ? 'creator' : 'open', sweepMs = 60_000 } = options;
  if (acl !== 'creator' && acl !== 'open') throw new TypeError("acl must be 'creator' or 'open'");
  if (acl === 'creator' && !digest) throw new TypeError("acl 'creator' needs a username and a password");
  return {
    servers: serversOf(options.hosts),
    root: checkRoot(checkText('root', root, 1, 512)),
    digest,
    acl,
    sweepMs: checkInteger('sweepMs', sweepMs, 100, 86_400_000),
  };
}
