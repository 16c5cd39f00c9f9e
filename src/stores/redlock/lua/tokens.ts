import { Code } from '../../redis/protocol.ts';

/**
 * A client proposes a token with each vote. The node records it if it is not below the node's mark, and otherwise
 * answers with one that would do. A proposal may lag the node's clock by only a part of the recovery grace: then, once
 * a node that lost its mark votes again, its clock alone is above every token that it had recorded.
 */
export const TOKENS = `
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

local function cover(token, turns)
  nextToken[''] = math.max(mark(), token + turns)
end
`;
