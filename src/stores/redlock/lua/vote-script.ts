import { BATCH, STRIDE } from '../../redis/lua/batch.ts';
import { CLAIM_STEPS } from '../../redis/lua/claim-steps.ts';
import { HOLDERS } from '../../redis/lua/holders.ts';
import { OPERATOR_STEPS } from '../../redis/lua/operator-steps.ts';
import { PLAIN } from '../../redis/lua/plain.ts';
import { RECOVERY } from '../../redis/lua/recovery.ts';
import { RUNS } from '../../redis/lua/runs.ts';
import { WAITERS } from '../../redis/lua/waiters.ts';
import { Script } from '../../redis/script.ts';
import { Op } from '../protocol.ts';
import { BIDS } from './bids.ts';
import { PLAIN_VOTES } from './plain-votes.ts';
import { TICKETS } from './tickets.ts';
import { VOTES } from './votes.ts';

/** Runs the steps that the short way left, in order. Each name is read once, and written once at the end. */
const MAIN = `
local onLock = {
  [${Op.votePlain}] = votePlain, [${Op.vote}] = vote, [${Op.confirm}] = confirm, [${Op.undo}] = undo, [${Op.renew}] = keep,
  [${Op.releasePlain}] = releaseVote, [${Op.release}] = releaseVote, [${Op.bid}] = bid, [${Op.withdraw}] = withdraw,
  [${Op.resume}] = take, [${Op.inspect}] = inspect, [${Op.revoke}] = revokeVote,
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
  opened[name] = lock
  return lock
end

local function step(op, tag, name, nonce, ttl, details)
  if op == ${Op.check} then return identify() end
  if op == ${Op.record} then return record(tag, name, ttl, details) end
  if op == ${Op.recall} then return recall(tag, name) end
  return onLock[op](lockOf(name), nonce, tonumber(ttl), details)
end

local inRecovery = paused()
while place <= count do
  answers[place] = step(unpack(steps, (place - 1) * ${STRIDE} + 1, place * ${STRIDE}))
  place = shortWay(place + 1)
end
for _, lock in pairs(opened) do
  if not inRecovery then invite(lock) end
  if lock.changed and not lock.foreign then save(lock) end
end
return reply()
`;

export const VOTE_SCRIPT = new Script(
  [
    BATCH,
    RECOVERY,
    PLAIN,
    PLAIN_VOTES,
    HOLDERS,
    WAITERS,
    CLAIM_STEPS,
    OPERATOR_STEPS,
    RUNS,
    TICKETS,
    VOTES,
    BIDS,
    MAIN,
  ].join(''),
);
