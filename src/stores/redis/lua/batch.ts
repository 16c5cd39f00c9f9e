import { CHANNEL_PREFIX } from '../protocol.ts';

/**
 * The start of every script that `Batcher` runs: the batch, the server's clock, tokens, and messages to other instances.
 *
 * ARGV: 1 key prefix; 2 recovery grace in ms; 3 hash tag of this server's own keys ('' outside a Cluster); 4 instance;
 * 5 owner; 6 '1' if the instance hears its channel; 7 the steps, as four JSON arrays: their runs, and for each step
 * its name, its nonce and, in a Cluster, its hash tag.
 *
 * Helper keys are the prefix, byte 255, the slot's tag, a letter and the name. No text has byte 255 in it, so no name
 * under any prefix is a helper key.
 */
export const BATCH = String.raw`
local call, format = redis.call, string.format
local prefix, graceMs, homeTag = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local instance, owner, listening = ARGV[4], ARGV[5], ARGV[6] == '1'
local runs, names, nonces, tags = unpack(cjson.decode(ARGV[7]))
local answers, helper = {}, prefix .. '\255'

local nowUs, now
local function readClock()
  local time = call('TIME')
  nowUs = time[1] * 1000000 + time[2]
  now = math.floor(nowUs / 1000)
end

-- Each slot has one permanent mark above every token that it gave out. Tokens also keep up with the clock in
-- microseconds, so that they go on rising if the mark is lost.
local nextToken, savedToken = {}, {}
local function reserve(tag, count, atLeast)
  local token = nextToken[tag]
  if not token then
    -- One call reads the mark and writes what this batch most likely leaves it at.
    local key, guess = helper .. tag .. 't', nowUs + 128
    local mark = tonumber(call('SET', key, format('%d', guess), 'GET')) or 0
    if mark > guess then
      guess = mark + 1
      call('SET', key, format('%d', guess))
    end
    token, savedToken[tag] = math.max(mark, nowUs), guess
  end
  if atLeast and atLeast > token then token = atLeast end
  nextToken[tag] = token + count
  return token
end

-- News for a claim: its token if it was granted, 0 to make it ask again, -1 if it was revoked.
local news = {}
local function tell(nonce, what)
  local to = string.match(nonce, '^[^.]*')
  local messages = news[to] or {}
  messages[#messages + 1] = format('%s:%d', nonce, what)
  news[to] = messages
end

-- In a Cluster, whether this node has all the keys of a slot. It refuses a missing key once the slot starts to move.
local function serves(tag)
  return type(redis.pcall('EXISTS', helper .. tag)) == 'number'
end

local recovery
local function reply()
  for tag, token in pairs(nextToken) do
    if token > savedToken[tag] then call('SET', helper .. tag .. 't', format('%d', token)) end
  end
  local ownNews = ''
  for to, messages in pairs(news) do
    local text = table.concat(messages, ' ')
    -- A user without channels still works: its waiters poll.
    if to == instance then ownNews = text else redis.pcall('PUBLISH', '${CHANNEL_PREFIX}' .. to, text) end
  end
  if not recovery then return { answers, ownNews } end
  if recovery.leftMs == 0 then return { answers, ownNews, recovery.runId } end
  return { answers, ownNews, recovery.runId, recovery.leftMs, recovery.cause }
end
`;

/** Neighbouring steps that differ only in name and nonce form a run: operation, number of its last step, ttl as text, details. */
export const RUN_FIELDS = 4;
