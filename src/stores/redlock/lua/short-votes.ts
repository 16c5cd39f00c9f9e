import { Code } from '../../redis/protocol.ts';
import { Op, TOKEN_DIGITS } from '../protocol.ts';

/** The short ways of a vote whose whole record is the value of its name's key, which starts with the step's `nonce.token`. */
export const SHORT_VOTES = `
local sub = string.sub

-- The key and value of step i, if they are its vote and nothing else.
local function loneVote(i)
  if hard[names[i]] or paused() then return nil end
  local key = prefix .. names[i]
  local value = redis.pcall('GET', key)
  if type(value) == 'string' and find(value, nonces[i], 1, true) == 1 then return key, value end
end

shortWays[${Op.vote}] = function(first, last, ttl, details)
  local ending, turns = not (details.id or details.meta) and shareOf(details) .. '@' .. owner, details.turns
  for i = first, last do
    if ending and unqueued(i) and call('SET', prefix .. names[i], nonces[i] .. ending, 'NX', 'PX', ttl) then
      answers[i] = consider(tonumber(sub(nonces[i], -${TOKEN_DIGITS})), turns)
    else
      hard[names[i]] = true
    end
  end
end

shortWays[${Op.confirm}] = function(first, last, _, details)
  for i = first, last do
    local key, value = loneVote(i)
    if key then
      local length = #nonces[i]
      cover(details.token, details.turns)
      call('SET', key, sub(value, 1, length - ${TOKEN_DIGITS}) .. format('%d', details.token) .. sub(value, length + 1), 'KEEPTTL')
      answers[i] = ${Code.yes}
    else
      hard[names[i]] = true
    end
  end
end

shortWays[${Op.keep}] = function(first, last, ttl, details)
  local ttlMs = tonumber(ttl)
  for i = first, last do
    local key = not (details.restore or details.detached or details.id or details.meta) and loneVote(i)
    if key then
      if call('PTTL', key) < ttlMs then call('PEXPIRE', key, ttl) end
      answers[i] = ${Code.yes}
    else
      hard[names[i]] = true
    end
  end
end

-- Each step has details of its own, and so is a whole run.
shortWays[${Op.keepPlain}] = function(step, _, ttl, details)
  local keys, stamps, ttlMs, bits = details[1], details[2], tonumber(ttl), 0
  for i = 1, #keys do keys[i] = prefix .. keys[i] end
  local values = paused() and {} or call('MGET', unpack(keys))
  for i = 1, #values do
    if values[i] and find(values[i], stamps[i], 1, true) == 1 then
      if call('PTTL', keys[i]) < ttlMs then call('PEXPIRE', keys[i], ttl) end
      bits = bits + 2 ^ (i - 1)
    end
  end
  answers[step] = bits
end

-- For the only waiter behind another's plain vote, unless an invitation has to be taken back.
shortWays[${Op.stay}] = function(first, last, _, details)
  local queueMs, ttl = details.queueMs, format('%d', details.queueMs)
  for i = first, last do
    local name, nonce = names[i], sub(nonces[i], 1, -${TOKEN_DIGITS + 2})
    local key, queueKey = prefix .. name, helper .. 'q' .. name
    local value, queue = unpack(call('MGET', key, queueKey))
    queue = listening and not hard[name] and not paused() and queue and cmsgpack.unpack(queue)
    local few = queue and queue.keptUntil < now + queueMs and queue.few
    local leftMs = few and #few == 3 and few[1] == nonce and not find(few[3], 'invited', 1, true)
      and value and find(value, '^%x+%.%d+%.%d+@') and not isOf(value, nonce) and call('PTTL', key)
    if leftMs and leftMs >= 0 then
      call('PEXPIRE', queueKey, ttl)
      answers[i] = ${Code.waiting} - math.floor(math.min(leftMs + 2, queueMs * 2 / 3))
    else
      hard[name] = true
    end
  end
end
`;
