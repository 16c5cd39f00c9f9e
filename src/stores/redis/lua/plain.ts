import { Code, Op } from '../protocol.ts';
import { STRIDE } from './batch.ts';

/**
 * The short way, for a plain claim on a name that nobody waits for: it is the classic recipe, with a value that carries
 * the claim's whole record as `nonce.token@owner`. A batch that needs nothing more returns here, before the rest of the
 * script is even defined.
 */
export const PLAIN = `
local opened = {}

-- One call shows that no name of the batch has a queue. A Cluster takes only one slot's keys in a call.
local quiet = false
if homeTag == '' and #steps > ${STRIDE} then
  local queues, start = {}, helper .. 'w'
  for i = 1, #steps / ${STRIDE} do queues[i] = start .. steps[i * ${STRIDE} - 3] end
  quiet = call('EXISTS', unpack(queues)) == 0
end

local function plain(at)
  local op, tag, name, nonce = steps[at], steps[at + 1], steps[at + 2], steps[at + 3]
  if op > ${Op.releasePlain} or opened[name] then return nil end
  if not quiet and redis.pcall('EXISTS', helper .. tag .. 'w' .. name) ~= 0 then return nil end
  local key = prefix .. name
  if op == ${Op.releasePlain} then
    local value = redis.pcall('GET', key)
    if type(value) ~= 'string' or string.find(value, nonce, 1, true) ~= 1 or string.byte(value, #nonce + 1) ~= 46 then
      return nil
    end
    call('DEL', key)
    return ${Code.yes}
  end
  if paused() then return nil end
  local details = steps[at + 5]
  local token = reserve(tag, details == 0 and 1 or details.turns)
  return call('SET', key, format('%s.%d@%s', nonce, token, owner), 'NX', 'PX', steps[at + 4]) and token or nil
end

local done, count = 0, #steps / ${STRIDE}
while done < count do
  local answer = plain(done * ${STRIDE} + 1)
  if not answer then break end
  done = done + 1
  answers[done] = answer
end
if done == count then return reply() end
`;
