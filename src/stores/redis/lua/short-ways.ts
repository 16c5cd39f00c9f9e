import { Code, Op } from '../protocol.ts';
import { RUN_FIELDS } from './batch.ts';

/**
 * The short ways, for a bare claim on a name that nobody else holds or waits for. They are the classic recipe, with a
 * value that carries the claim's whole record. Each takes a run of steps, and answers those that it can.
 *
 * Once a step is left unanswered its name is `hard`, and all later steps on that name are left too. So each name's
 * steps take effect in order.
 */
export const SHORT_WAYS = `
local hard, freed = {}, {}
local find, byte = string.find, string.byte
-- A bare claim's record: ! if it is revoked, nonce.token, /weight/limit unless it is for a mutex, and @owner.
local LONE = '^(!?)(%x+%.%d+)%.(%d+)/?(%d*)/?(%d*)@(.+)$'

local function isOf(value, nonce)
  return value and find(value, nonce, 1, true) == 1 and byte(value, #nonce + 1) == 46
end

-- One call reads what the short ways need of the whole batch: at i the queue of step i, and after those the holder that
-- each release is for. A Cluster takes only one slot's keys in a call, so there each step reads its own.
local seen, nextHolder = nil, #names
local function readBatch()
  local keys, start, count, first = {}, helper .. 'q', #names, 1
  for i = 1, count do keys[i] = start .. names[i] end
  for at = 1, #runs, ${RUN_FIELDS} do
    if runs[at] == ${Op.releaseBare} then
      for i = first, runs[at + 1] do
        count = count + 1
        keys[count] = prefix .. names[i]
      end
    end
    first = runs[at + 1] + 1
  end
  seen = call('MGET', unpack(keys))
  seen.keys = keys
  return seen
end

-- Whether step i may be granted by the key alone. A Cluster node refuses a missing key once its slot starts to move.
local function unqueued(i)
  if hard[names[i]] or paused() then return false end
  if tags[i] then return redis.pcall('EXISTS', helper .. tags[i] .. 'q' .. names[i]) == 0 end
  return not (seen or readBatch())[i]
end

local function shareOf(details)
  return details.limit == 1 and '' or format('/%d/%d', details.weight, details.limit)
end

local shortWays = {
  [${Op.acquireBare}] = function(first, last, ttl, details)
    local tail, token, ending = shareOf(details) .. '@' .. owner
    for i = first, last do
      local name, tag = names[i], tags[i]
      if unqueued(i) then
        -- Tokens only have to rise for each name, so the names of a run and a slot start from the same one.
        local reserved = (tag or not token) and reserve(tag or '', details.turns) or token
        if reserved ~= token then token, ending = reserved, format('.%d%s', reserved, tail) end
        answers[i] = call('SET', prefix .. name, nonces[i] .. ending, 'NX', 'PX', ttl) and token or nil
      end
      if not answers[i] then hard[name] = true end
    end
  end,

  [${Op.releaseBare}] = function(first, last)
    for i = first, last do
      local name, tag, key, value, queue = names[i], tags[i]
      if tag then
        key = prefix .. name
        local read = redis.pcall('MGET', key, helper .. tag .. 'q' .. name)
        value, queue = read[1], read[2]
      else
        nextHolder, queue = nextHolder + 1, (seen or readBatch())[i]
        key, value = seen.keys[nextHolder], seen[nextHolder]
      end
      if queue or hard[name] or not isOf(value, nonces[i]) then
        hard[name] = true
      else
        answers[i] = ${Code.yes}
        if tag then call('DEL', key) else freed[#freed + 1] = key end
      end
    end
  end,

  -- Waiters make no difference to a renewal.
  [${Op.renewBare}] = function(first, last, ttl, details)
    for i = first, last do
      local name, tag = names[i], tags[i]
      local key = prefix .. name
      if hard[name] or paused() or tag and not serves(tag) or not isOf(call('MGET', key)[1], nonces[i]) then
        hard[name] = true
      else
        if call('PTTL', key) < tonumber(ttl) then call('PEXPIREAT', key, format('%d', now + ttl)) end
        answers[i] = details.token
      end
    end
  end,

  -- A name that one bare claim has to itself is shown as it is stored, after the time and its expiry.
  [${Op.inspect}] = function(first, last)
    for i = first, last do
      local name, tag = names[i], tags[i]
      local key, start = prefix .. name, tag and helper .. tag or helper
      local read = (hard[name] or freed[1]) and {} or redis.pcall('MGET', key, start .. 'c' .. name, start .. 'q' .. name)
      local ttl = read[1] and not (read[2] or read[3]) and string.match(read[1], LONE) == '' and call('PTTL', key)
      if ttl and ttl > 0 and not paused() then answers[i] = { now, now + ttl, read[1] } else hard[name] = true end
    end
  end,
}
`;

const FIRST_PASS = `
local first = 1
for at = 1, #runs, ${RUN_FIELDS} do
  local shortWay, last = shortWays[runs[at]], runs[at + 1]
  if shortWay then shortWay(first, last, runs[at + 2], runs[at + 3])
  else for i = first, last do hard[names[i]] = true end end
  first = last + 1
end
if freed[1] then call('DEL', unpack(freed)) end
`;

const SECOND_PASS = `
local first, inRecovery = 1, paused()
for at = 1, #runs, ${RUN_FIELDS} do
  local op, last, ttl, details = unpack(runs, at, at + 3)
  for i = first, last do
    answers[i] = answers[i] or step(op, tags[i] or '', names[i], nonces[i], ttl, details)
  end
  first = last + 1
end
for _, lock in pairs(opened) do
  if not inRecovery then handOn(lock) end
  save(lock)
end
`;

/**
 * Ends a script: takes the short ways, and then the long way for the steps that are left, in order. There each name is
 * read once into `opened`, and handed on and written once at the end. `longWay` defines `step` and `handOn`.
 *
 * Lua makes a script's functions anew in every call, which costs as much as several steps. So the long way's are made
 * only if they are needed, and in a function of their own, where they find the outer locals sooner.
 */
export function passes(longWay: readonly string[]): string {
  return `${FIRST_PASS}
local function secondPass()
local opened = {}
${longWay.join('')}${SECOND_PASS}end
if next(hard) then secondPass() end
return reply()
`;
}
