import { checkInteger, checkOptions, checkText, wrongType } from '../check.ts';
import { LockLostError } from '../errors.ts';
import type { RedisClient } from '../stores/redis/connections/from-client.ts';

/** A command's name and its arguments, as in `['HSET', 'car:42', 'sold', 1]`. */
export type FencedCommand = readonly [name: string, ...args: (string | number | Uint8Array)[]];

export interface RedisFenceOptions {
  /** Forget the resource's last token this long after it was last touched. Default: never. */
  keepMs?: number | undefined;
}

/** Lua passes no more than about 8,000 values to one call. */
const MOST_WORDS = 5_000;

/**
 * KEYS: the resource. ARGV: 1 the resource as the caller wrote it; 2 the token; 3 keepMs or ''; 4 '1' in a Cluster;
 * then each command, as its number of words and the words.
 *
 * A client puts its key prefix on KEYS alone, so the script reads it from there and puts it on the commands' keys.
 * Redis undoes nothing when a script fails, so all that can be checked is checked before the first write.
 */
const SCRIPT = `
local resource, token = KEYS[1], ARGV[2]
local prefix = string.sub(resource, 1, #resource - #ARGV[1])
local inCluster = ARGV[4] == '1'

-- What decides a key's slot in a Cluster: its hash tag, or else the whole key.
local function hashed(key)
  local tag = string.match(key, '^[^{]*{([^}]*)}')
  return tag ~= '' and tag or key
end

local mark = resource .. ':lockstead-fence' .. (hashed(resource) == resource and '{' .. resource .. '}' or '')

local function refuse(number, problem)
  return redis.error_reply('BADFENCE commands[' .. number .. '] ' .. problem)
end

local commands, keys, known, at = {}, { mark, resource }, {}, 5
while at <= #ARGV do
  local words = { unpack(ARGV, at + 1, at + ARGV[at]) }
  known[words[1]] = known[words[1]] or redis.call('COMMAND', 'INFO', words[1])[1]
  local info = known[words[1]]
  if not info then return refuse(#commands, 'is not a command that this server has') end
  local arity, first, last, step = info[2], info[4], info[5], info[6]
  if #words < math.abs(arity) or (arity > 0 and #words > arity) then
    return refuse(#commands, 'has the wrong number of arguments')
  end
  for _, flag in ipairs(info[3]) do
    if flag.ok == 'movablekeys' or flag.ok == 'noscript' then first = 0 end
  end
  if first == 0 then return refuse(#commands, 'must be a data command whose keys are in fixed places') end
  for i = first + 1, last < 0 and #words + last + 1 or math.min(last + 1, #words), step do
    words[i] = prefix .. words[i]
    keys[#keys + 1] = words[i]
  end
  commands[#commands + 1], at = words, at + #words + 1
end

if inCluster then
  -- Not left to the server: after one command on keys of two slots in a script, Valkey 9.1 fails every later script.
  for _, key in ipairs(keys) do
    if hashed(key) ~= hashed(resource) then
      return redis.error_reply('BADFENCE In a Cluster, the resource and all keys of commands must have one hash tag, as in {car}:stock')
    end
  end
  -- This fails while their slot is on the move and any of them could be on the other node.
  redis.call('EXISTS', unpack(keys))
end

if tonumber(redis.call('GET', mark) or 0) > tonumber(token) then return redis.error_reply('SUPERSEDED by a later token') end
if ARGV[3] == '' then redis.call('SET', mark, token) else redis.call('SET', mark, token, 'PX', ARGV[3]) end
local replies = {}
for i, words in ipairs(commands) do replies[i] = redis.call(unpack(words)) end
return replies
`;

type Word = string | Buffer;

function wordOf(word: unknown): Word {
  if (typeof word === 'string') return word;
  if (Number.isFinite(word)) return String(word);
  if (word instanceof Uint8Array) return Buffer.from(word.buffer, word.byteOffset, word.byteLength);
  throw wrongType('each word of commands', 'a string, a finite number or a Buffer', word);
}

function wordsOf(commands: readonly FencedCommand[]): Word[] {
  if (!Array.isArray(commands)) throw wrongType('commands', 'an array of commands', commands);
  const words = Array.from(commands, (command) => {
    if (typeof command?.[0] !== 'string' || !Array.isArray(command)) {
      throw wrongType('each of commands', "an array that starts with a name, such as ['GET', 'stock']", command);
    }
    return [String(command.length), ...Array.from(command, wordOf)];
  }).flat();
  if (words.length - commands.length > MOST_WORDS)
    throw new RangeError(`commands must have at most ${MOST_WORDS} words`);
  return words;
}

function isCluster(client: RedisClient): boolean {
  const members = client as { isCluster?: boolean; masters?: unknown } | undefined;
  return members?.isCluster === true || members?.masters !== undefined;
}

/** The client's own EVAL finds the node that has the key, and applies the key prefix. */
function evaluate(client: RedisClient, key: string, args: Word[]): Promise<unknown> {
  const redis = client as unknown as { eval?(script: string, ...args: unknown[]): Promise<unknown> } | undefined;
  if (typeof redis?.eval !== 'function')
    throw wrongType('client', 'a client of node-redis, ioredis or iovalkey', client);
  return 'status' in redis ? redis.eval(SCRIPT, 1, key, ...args) : redis.eval(SCRIPT, { keys: [key], arguments: args });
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
  options: RedisFenceOptions = {},
): Promise<unknown[]> {
  const token = checkInteger('lock.token', lock?.token, 1, Number.MAX_SAFE_INTEGER);
  checkText('resource', resource, 1, 4096);
  const { keepMs } = checkOptions(options, ['keepMs']);
  if (keepMs !== undefined) checkInteger('keepMs', keepMs, 1, Number.MAX_SAFE_INTEGER);
  const reply = evaluate(client, resource, [
    resource,
    `${token}`,
    `${keepMs ?? ''}`,
    isCluster(client) ? '1' : '0',
    ...wordsOf(commands),
  ]);
  return (await reply.catch((error: Error) => {
    if (error.message.startsWith('SUPERSEDED ')) throw new LockLostError(lock.name, 'superseded');
    throw error.message.startsWith('BADFENCE ') ? new TypeError(error.message.slice('BADFENCE '.length)) : error;
  })) as unknown[];
}
