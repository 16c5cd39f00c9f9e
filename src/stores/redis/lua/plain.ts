import { Code, Op } from '../protocol.ts';
import { STRIDE } from './batch.ts';

/**
 * The short way, for a plain claim on a name that nobody waits for: it is the classic recipe, with a value that carries
 * the claim's whole record as `nonce.token@owner`. A batch that needs nothing more returns here, before the rest of the
 * script is even defined.
 */
export const PLAIN = `
local count, opened = #steps / ${STRIDE}, {}

-- One call shows that no name of the batch has a queue. A Cluster takes only one slot's keys in a call.
local quiet = false
if homeTag == '' and count > 1 then
  local queues, start = {}, helper .. 'w'
  for i = 1, count do queues[i] = start .. steps[i * ${STRIDE} - 3] end
  quiet = call('EXISTS', unpack(queues)) == 0
end

local find, byte = string.find, string.byte
local function isOf(value, nonce)
  return type(value) == 'string' and find(value, nonce, 1, true) == 1 and byte(value, #nonce + 1) == 46
end

-- Answers steps from the given one for as long as they are plain, and returns the first that is not.
local function plain(first)
  local token, tokenTag, ending, values, freed
  local i = first
  while i <= count do
    local at = (i - 1) * ${STRIDE}
    local op, tag, name, nonce = steps[at + 1], steps[at + 2], steps[at + 3], steps[at + 4]
    if op > ${Op.releasePlain} or opened[name] then break end
    if not quiet and op ~= ${Op.renewPlain} and redis.pcall('EXISTS', helper .. tag .. 'w' .. name) ~= 0 then break end

    if op == ${Op.renewPlain} then
      -- Waiters make no difference to a renewal. The details are the token.
      if paused() or tag ~= '' and not serves(tag) then break end
      local key, ttl = prefix .. name, steps[at + 5]
      if not isOf(redis.pcall('GET', key), nonce) then break end
      if call('PTTL', key) < tonumber(ttl) then call('PEXPIREAT', key, format('%d', now + ttl)) end
      answers[i] = steps[at + 6]
    elseif op == ${Op.releasePlain} then
      if not values then
        -- A run of releases is read in one call, and deleted in another.
        freed = { prefix .. name, first = i }
        for later = i + 1, quiet and count or 0 do
          if steps[later * ${STRIDE} - 5] ~= op then break end
          freed[later - i + 1] = prefix .. steps[later * ${STRIDE} - 3]
        end
        values = call('MGET', unpack(freed))
      end
      local nth = i - freed.first + 1
      if not isOf(values[nth], nonce) then break end
      answers[i] = ${Code.yes}
      if nth == #values then
        call('DEL', unpack(freed))
        values = nil
      end
    else
      -- Tokens only have to rise for each name, so the names of a slot start from the same one.
      if tag ~= tokenTag then
        if paused() then break end
        local reserved = reserve(tag, 1)
        if reserved ~= token then token, ending = reserved, format('.%d@%s', reserved, owner) end
        tokenTag = tag
      end
      local details = steps[at + 6]
      if details ~= 0 and details ~= 1 then reserve(tag, 0, token + details.turns) end
      if not call('SET', prefix .. name, nonce .. ending, 'NX', 'PX', steps[at + 5]) then break end
      answers[i] = token
    end
    i = i + 1
  end
  if values and i > freed.first then call('DEL', unpack(freed, 1, i - freed.first)) end
  return i
end

local place = plain(1)
if place > count then return reply() end
`;
