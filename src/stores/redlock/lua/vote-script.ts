import { BATCH } from '../../redis/lua/batch.ts';
import { CLAIM_STEPS } from '../../redis/lua/claim-steps.ts';
import { HOLDERS } from '../../redis/lua/holders.ts';
import { OPERATOR_STEPS } from '../../redis/lua/operator-steps.ts';
import { RECOVERY } from '../../redis/lua/recovery.ts';
import { ROLL } from '../../redis/lua/roll.ts';
import { RUNS } from '../../redis/lua/runs.ts';
import { passes, SHORT_WAYS } from '../../redis/lua/short-ways.ts';
import { WAITERS } from '../../redis/lua/waiters.ts';
import { Script } from '../../redis/script.ts';
import { Op } from '../protocol.ts';
import { BIDS } from './bids.ts';
import { SHORT_VOTES } from './short-votes.ts';
import { TICKETS } from './tickets.ts';
import { TOKENS } from './tokens.ts';
import { VOTES } from './votes.ts';

const STEP = `
local onLock = {
  [${Op.releaseBare}] = releaseVote, [${Op.release}] = releaseVote, [${Op.inspect}] = inspect, [${Op.revoke}] = revokeVote,
}
local onVote = {
  [${Op.vote}] = vote, [${Op.confirm}] = confirm, [${Op.undo}] = undo, [${Op.keep}] = keep,
  [${Op.bid}] = bid, [${Op.withdraw}] = withdraw, [${Op.take}] = take, [${Op.stay}] = stay,
}

-- Says which server this is, also with no recovery grace, and answers with its clock.
local function identify()
  local server, replication = redis.pcall('INFO', 'server'), redis.pcall('INFO', 'replication')
  if server.err then error('NOINFO ' .. server.err) end
  if field(replication, 'role:') ~= 'master' then error('READONLY This is a replica') end
  recovery.runId = field(server, 'run_id:')
  return nowUs
end

local function lockOf(name)
  if opened[name] then return opened[name] end
  local before = budget
  local lock = open('', name)
  -- Opening spends the budget only on shared holders that have lapsed.
  if lock.shared and budget < before then lock.shared.lapses = (lock.shared.lapses or 0) + 1 end
  if lock.queue then catchUp(lock) end
  opened[name] = lock
  return lock
end

local function step(op, _, name, nonce, ttl, details)
  if op == ${Op.check} then return identify() end
  if onLock[op] then return onLock[op](lockOf(name), nonce, nil, details) end
  local own, token = string.match(nonce, '^(.+)%.(%d+)$')
  return onVote[op](lockOf(name), own, tonumber(token), tonumber(ttl), details)
end

local handOn = invite
`;

const LONG_WAY = [ROLL, HOLDERS, WAITERS, CLAIM_STEPS, OPERATOR_STEPS, TICKETS, VOTES, BIDS, STEP];

export const VOTE_SCRIPT = new Script(
  [BATCH, RECOVERY, SHORT_WAYS, RUNS, TOKENS, SHORT_VOTES, passes(LONG_WAY)].join(''),
);
