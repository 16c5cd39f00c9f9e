import { Code } from '../protocol.ts';

/** The record of a job's last success, in helper `o`: its token, and until when it is fresh. */
export const RUNS = `
local function readRun(key)
  local token, freshUntil = string.match(call('GET', key) or '', '^(%d+) (%d+)$')
  return tonumber(token) or 0, tonumber(freshUntil) or 0
end

local function record(tag, name, keepMs, details)
  local key = helper .. tag .. 'o' .. name
  if readRun(key) < details.token then call('SET', key, format('%d %d', details.token, now + details.freshMs), 'PX', keepMs) end
  return ${Code.yes}
end

local function recall(tag, name)
  local token, freshUntil = readRun(helper .. tag .. 'o' .. name)
  return { token, freshUntil > now and 1 or 0 }
end
`;
