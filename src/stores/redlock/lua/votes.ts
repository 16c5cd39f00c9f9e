import { Code } from '../../redis/protocol.ts';

/**
 * A node's part in a claim's life. A vote is stored just as one server stores a holder. Until it is confirmed its token
 * is the proposal, and each attempt of a claim proposes a larger one, so a late step of an earlier attempt is harmless.
 */
export const VOTES = `
local function setToken(lock, holder, token)
  holder.token = token
  if lock.shared then lock.shared.latest = math.max(lock.shared.latest, token) end
  update(lock, holder)
end

-- Stands for a claim that was taken from its holder, so that no renewal puts it back.
local function tombstone(nonce)
  return helper .. 'x' .. nonce
end

local function bury(nonce, holder)
  call('SET', tombstone(nonce), '', 'PXAT', format('%d', holder and holder.expiresAt + 1 or now + 30000))
end

local function vote(lock, nonce, token, ttlMs, details)
  if paused() then return ${Code.paused} end
  local claim = holderOf(lock, nonce)
  if claim then
    if claim.revoked then return ${Code.revoked} end
    if claim.token > token then return ${Code.busy} end
    claim.expiresAt, claim.lapses = math.max(claim.expiresAt, now + ttlMs), lock.shared and lock.shared.lapses
    setToken(lock, claim, token)
  else
    local ticket = details.ticket or token
    claim = claimOf(nonce, details)
    if not hasTurn(lock, claim, ticket) then
      return details.wait and queue(lock, claim, details.queueMs, ticket) or ${Code.busy}
    end
    removeWaiter(lock, nonce)
    claim.token, claim.expiresAt, claim.lapses = token, now + ttlMs, lock.shared and lock.shared.lapses
    addHolder(lock, claim)
  end
  local answer = consider(token, details.turns)
  if answer ~= ${Code.yes} or not lock.shared then return answer end
  -- The client adds up the loads against its own limit, so a stricter one calls for a second round.
  local load, strictest = totals(lock)
  return strictest < limitOf(claim) and token or answer + load - claim.weight
end

-- The holders that this node knows of, as { load, strictest limit or 0, nonces, weights unless all are 1 }. A long list
-- is left out unless it is asked for.
local function census(lock, wanted)
  local load, strictest = totals(lock)
  local result, few, records = { load, strictest < math.huge and strictest or 0 }, lock.shared.few, keyOf(lock, 'h')
  if not wanted and (strictest == math.huge or not few and call('HLEN', records) > FRONT) then return result end
  local holders, packed = few and {} or call('HKEYS', records), {}
  for at = 1, few and #few or 0, 3 do holders[#holders + 1], packed[#holders + 1] = few[at], few[at + 2] end
  result[3], budget = holders, budget - math.ceil(#holders / 32)
  if #holders == load then return result end
  result[4] = {}
  for i, record in ipairs(few and packed or call('HVALS', records)) do result[4][i] = cmsgpack.unpack(record).weight end
  return result
end

-- Records the chosen token for the vote of one attempt. Details: that 'token', 'turns' and 'listAll'.
local function confirm(lock, nonce, proposal, _, details)
  if details.listAll and budget <= 0 then return ${Code.again} end
  cover(details.token, details.turns)
  local holder = not paused() and holderOf(lock, nonce)
  if not holder or holder.revoked or holder.token < proposal or holder.token > details.token then
    return ${Code.no}
  end
  if holder.token ~= details.token then setToken(lock, holder, details.token) end
  if not lock.shared then return ${Code.yes} end
  -- A holder that lapsed here since the vote may live on through nodes that were counted before it reached them.
  return holder.lapses == lock.shared.lapses and census(lock, details.listAll) or ${Code.no}
end

-- Takes back the vote of an attempt that failed, and no later one. The claim keeps its place in the queue.
local function undo(lock, nonce, token, _, details)
  local holder = holderOf(lock, nonce)
  if not holder or holder.token > token then return ${Code.no} end
  removeHolder(lock, holder)
  -- It has had its chance here, so the nodes that refused it are the ones to invite it.
  if details.wait then queue(lock, claimOf(nonce, details), details.queueMs, details.ticket or token, true) end
  return ${Code.yes}
end

-- Renews the vote of a claim that has won. With 'restore', or in a recovery, it puts back one that is missing.
local function keep(lock, nonce, token, ttlMs, details)
  cover(token, details.turns)
  local claim = holderOf(lock, nonce)
  if not claim then
    if call('EXISTS', tombstone(nonce)) == 1 then return ${Code.revoked} end
    if not (details.restore or paused()) then return ${Code.gone} end
    removeWaiter(lock, nonce)
    claim = claimOf(nonce, details)
    claim.token, claim.expiresAt = token, now + ttlMs
    -- What it displaces has a smaller token, and so is over or cannot win.
    if not restore(lock, claim) then return ${Code.busy} end
  end
  if claim.revoked then return ${Code.revoked} end
  claim.expiresAt, claim.detached = math.max(claim.expiresAt, now + ttlMs), claim.detached or details.detached or nil
  setToken(lock, claim, token)
  return ${Code.yes}
end

local function releaseVote(lock, nonce)
  local holder = holderOf(lock, nonce)
  local answer = release(lock, nonce)
  if holder and holder.revoked or not holder and call('EXISTS', tombstone(nonce)) == 1 then return ${Code.revoked} end
  return answer
end

local function revokeVote(lock, nonce, _, details)
  if nonce ~= '' then bury(nonce, holderOf(lock, nonce)) end
  return revoke(lock, nonce, _, details)
end
`;
