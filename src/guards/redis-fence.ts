import { checkInteger, checkOptions, checkText, wrongType } from '../check.ts';
import { LockLostError } from '../errors.ts';
import type { RedisClient } from '../stores/redis/connections/from-client.ts';
import { hashedPart } from '../stores/redis/connections/slots.ts';
import { CommandTable, type FencedCommand, readCommands, type Word } from './redis-commands.ts';

export type { FencedCommand };

export interface RedisFenceOptions {
  /** Forget the resource's last token this long after it was last touched. Default: never. */
  keepMs?: number | undefined;
}

/**
 * KEYS: the mark and, in a Cluster, the commands' keys. ARGV: 1 the token; 2 keepMs or ''; then each command, as its
 * number of words and the words.
 *
 * It is short enough to be sent each time: a call that had to be sent again after NOSCRIPT could be overtaken.
 */
const SCRIPT = `local call, replies, at = redis.call, {}, 3
if tonumber(call('GET', KEYS[1]) or 0) > tonumber(ARGV[1]) then return { err = 'SUPERSEDED by a later token' } end
if ARGV[2] == '' then call('SET', KEYS[1], ARGV[1]) else call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2]) end
while ARGV[at] do replies[#replies + 1], at = call(unpack(ARGV, at + 1, at + ARGV[at])), at + ARGV[at] + 1 end
return replies`;

/** What is used of any kind of client. Only ioredis and iovalkey have a `status`. */
interface Client {
  readonly status?: string;
  readonly options?: { readonly keyPrefix?: Word };
  readonly _self?: { readonly _keyPrefix?: Word };
  readonly isCluster?: boolean;
  readonly masters?: unknown;
  eval(script: string, ...args: unknown[]): Promise<unknown>;
}

const tables = new WeakMap<Client, CommandTable>();

/** The client's own EVAL finds the node that has the keys. It puts its key prefix on them, and on no argument. */
function evaluate(client: Client, script: string, keys: Word[], args: Word[]): Promise<unknown> {
  return client.status
    ? client.eval(script, keys.length, ...keys, ...args)
    : client.eval(script, { keys, arguments: args });
}

function join(start: Word, end: Word): Word {
  if (typeof start === 'string' && typeof end === 'string') return start + end;
  return Buffer.concat([Buffer.from(start), Buffer.from(end)]);
}

/** One character for each byte. */
function bytesOf(word: Word): string {
  return Buffer.from(word).toString('latin1');
}

/** The mark of a resource, less the client's prefix. It is in the resource's slot. */
function markOf(prefix: Word, resource: string): Word {
  const key = join(prefix, resource);
  const text = String(key);
  const mark = `${resource}:lockstead-fence`;
  return hashedPart(text) === text ? join(join(`${mark}{`, key), '}') : mark;
}

/** Not left to the server, which would let keys pass that share a slot by chance. */
function checkOneTag(prefix: Word, resource: string, keys: Word[]): void {
  const tag = hashedPart(bytesOf(join(prefix, resource)));
  if (keys.every((key) => hashedPart(bytesOf(join(prefix, key))) === tag)) return;
  throw new TypeError('In a Cluster, the resource and all keys of commands must have one hash tag, as in {car}:stock');
}

/**
 * Runs `commands` as one atomic step and resolves to their replies, unless a larger token than the lock's has touched
 * the key `resource`: then it runs none of them, and rejects with a `LockLostError`. Read through it as well as write,
 * since it is a holder's first touch that shuts the earlier ones out.
 */
export async function fence(
  client: RedisClient,
  lock: { readonly name: string; readonly token: number },
  resource: string,
  commands: readonly FencedCommand[],
  options?: RedisFenceOptions,
): Promise<unknown[]> {
  const token = checkInteger('lock.token', lock?.token, 1, Number.MAX_SAFE_INTEGER);
  checkText('resource', resource, 1, 4096);
  const keepMs = options === undefined ? undefined : checkOptions(options, ['keepMs']).keepMs;
  if (keepMs !== undefined) checkInteger('keepMs', keepMs, 1, Number.MAX_SAFE_INTEGER);
  const copies = readCommands(commands);
  const redis = client as unknown as Client;
  if (typeof redis?.eval !== 'function') {
    throw wrongType('client', 'a client of node-redis, ioredis or iovalkey', client);
  }

  const table = tables.get(redis) ?? (tables.set(redis, new CommandTable()).get(redis) as CommandTable);
  const learning = table.learn(copies, (script, names) => evaluate(redis, script, [resource], names));
  if (learning) await learning;

  // Redis undoes nothing when a script fails, so all that can be checked is checked before it starts.
  const prefix = (redis.status ? redis.options?.keyPrefix : redis._self?._keyPrefix) ?? '';
  const inCluster = redis.isCluster === true || redis.masters !== undefined;
  const keys = [markOf(prefix, resource)];
  const args: Word[] = [`${token}`, `${keepMs ?? ''}`];
  copies.forEach((command, index) => {
    for (const place of table.keysOf(command, index)) {
      // While a slot moves, a Cluster runs the script only on a node that has all of its keys.
      if (inCluster) keys.push(command[place] as Word);
      command[place] = join(prefix, command[place] as Word);
    }
    args.push(`${command.length}`, ...command);
  });
  if (inCluster) checkOneTag(prefix, resource, keys);
  try {
    return (await evaluate(redis, SCRIPT, keys, args)) as unknown[];
  } catch (error) {
    throw (error as Error).message.startsWith('SUPERSEDED ') ? new LockLostError(lock.name, 'superseded') : error;
  }
}
