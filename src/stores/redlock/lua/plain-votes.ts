import { STRIDE } from '../../redis/lua/batch.ts';
import { Code } from '../../redis/protocol.ts';
import { Op, TOKEN_DIGITS } from '../protocol.ts';

/**
 * Tokens, and the short way for a plain claim on a name that nobody waits for.
 *
 * A client proposes a token with each vote. The node records it if it is not below the node's mark, and otherwise
 * answers with one that would do. A proposal may lag the node's clock by only a part of the recovery grace: then, once
 * a node that lost its mark votes again, its clock alone is above every token that it had recorded.
 */
export const PLAIN_VOTES = `
local lagUs = 1000 * (graceMs > 0 and math.min(graceMs / 4, 250) or 250)

-- Must come before 'reserve', which would otherwise move the mark past the clock, and so past every proposal.
local function mark()
  if not nextToken[''] then
    nextToken[''] = tonumber(call('GET', helper .. 't')) or 0
    savedToken[''] = nextToken['']
  end
  return nextToken['']
end

local function consider(token, turns)
  local least = nextToken[''] or mark()
  if token < least or token < nowUs - lagUs then return math.max(least, nowUs) end
  nextToken[''] = token + turns
  return ${Code.yes}
end

-- Answers steps from the given one for as long as they are plain votes, and returns the first that is not.
local function plainVotes(first)
  local ending, sub = '@' .. owner, string.sub
  for i = first, count do
    local at = (i - 1) * ${STRIDE}
    local name, proposal, details = steps[at + 3], steps[at + 4], steps[at + 6]
    if steps[at + 1] ~= ${Op.votePlain} or opened[name] or paused() then return i end
    if not quiet and call('EXISTS', helper .. 'w' .. name) ~= 0 then return i end
    if not call('SET', prefix .. name, proposal .. ending, 'NX', 'PX', steps[at + 5]) then return i end
    answers[i] = consider(tonumber(sub(proposal, -${TOKEN_DIGITS})), details == 0 and 1 or details[2])
  end
  return count + 1
end

local function shortWay(first)
  local after = plain(plainVotes(first))
  return after == first and first or shortWay(after)
end

place = shortWay(place)
if place > count then return reply() end
`;
