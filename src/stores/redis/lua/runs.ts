import { Code, Op } from '../protocol.ts';

/**
 * The record of a job's last success, in helper `o`: its token, and until when it is fresh. It has nothing to do with
 * claims, so it is always read and written the short way. Only a step that records has details.
 */
export const RUNS = `
shortWays[${Op.recall}] = function(first, last, keepMs, details)
  paused()
  for i = first, last do
    local tag = tags[i]
    if tag and not serves(tag) then
      answers[i] = ${Code.moved}
    else
      local key = helper .. (tag or '') .. 'o' .. names[i]
      local token, freshUntil = string.match(call('GET', key) or '', '^(%d+) (%d+)$')
      token = tonumber(token) or 0
      if details ~= 0 and token < details.token then
        call('SET', key, format('%d %d', details.token, now + details.freshMs), 'PX', keepMs)
      end
      answers[i] = token > 0 and { token, tonumber(freshUntil) > now and 1 or 0 } or ${Code.no}
    end
  end
end
shortWays[${Op.record}] = shortWays[${Op.recall}]
`;
