import { Code } from '../protocol.ts';

/**
 * The steps of a claim's life. Each takes the opened lock, the nonce, the ttl, and the details: `weight`, `limit`,
 * `turns`, `id`, `meta`, `queueMs`, `wait`, and for a renewal `token`, and `extend` if that is false.
 */
export const CLAIM_STEPS = `
local function claimOf(nonce, details)
  return {
    nonce = nonce, owner = owner, since = now, id = details.id, meta = details.meta,
    weight = details.weight, limit = details.limit, turns = details.turns,
  }
end

-- During a recovery, a holder that the server forgot puts its claim back. Nobody new has been let in, so whatever
-- conflicts with it is stale, unless it has a larger token or is not ours.
local function restore(lock, claim)
  local foreign = lock.foreign
  if foreign and not foreign.orphan and foreign.id ~= idOf(claim) then return false end
  if lock.sole and lock.sole.token > claim.token then return false end
  if lock.shared and isExclusive(claim) then
    if lock.shared.latest > claim.token then return false end
    lock.shared = nil
  end
  lock.sole, lock.foreign = nil, nil
  removeWaiter(lock, claim.nonce)
  reserve(lock.tag, 0, claim.token + claim.turns)
  addHolder(lock, claim)
  return true
end

-- Where a claim stands, or nil if the server does not have it.
local function standing(lock, nonce, ttlMs, details, extend)
  local holder = holderOf(lock, nonce)
  if holder and holder.revoked then return ${Code.revoked} end
  -- A grant that the client has not yet accepted may be one from a stale copy of the data.
  if paused() and not details.token then return ${Code.paused} end
  if holder then
    if (extend or paused()) and now + ttlMs > holder.expiresAt then
      holder.expiresAt = now + ttlMs
      update(lock, holder)
    end
    return holder.token
  end
  if details.token then return nil end
  local waiter = waiterOf(lock, nonce)
  if not waiter then return nil end
  if waiter.expiresAt > now then return wait(lock, waiter, details.queueMs) end
  removeWaiter(lock, nonce)
  return nil
end

local function acquire(lock, nonce, ttlMs, details)
  local clear = admit(lock)
  local repeated = standing(lock, nonce, ttlMs, details, true)
  if repeated then return repeated end
  local claim = claimOf(nonce, details)
  if clear and admits(lock, claim) then
    claim.expiresAt = now + ttlMs
    grant(lock, claim)
    return claim.token
  end
  if details.wait then return wait(lock, claim, details.queueMs, lock.queue and lock.queue.last + 1 or 1) end
  return lock.unfinished and ${Code.again} or ${Code.busy}
end

local function renew(lock, nonce, ttlMs, details)
  admit(lock)
  local answer = standing(lock, nonce, ttlMs, details, details.extend ~= false)
  if answer then return answer end
  if not paused() then return ${Code.gone} end
  local claim = claimOf(nonce, details)
  claim.token, claim.expiresAt = details.token, now + ttlMs
  return restore(lock, claim) and claim.token or ${Code.gone}
end

local function release(lock, nonce)
  local holder = holderOf(lock, nonce)
  if holder then
    removeHolder(lock, holder)
    return holder.revoked and ${Code.no} or ${Code.yes}
  end
  removeWaiter(lock, nonce)
  -- Behind another client's key the first waiter polls, and that may now be somebody else.
  local first = lock.foreign and front(lock, lock.queue, 1)[1]
  if first then tell(first, 0) end
  -- In a recovery the claim may have been forgotten, but nobody was let in.
  return paused() and ${Code.yes} or ${Code.no}
end

local function detach(lock, nonce)
  local holder = holderOf(lock, nonce)
  if not holder or holder.revoked then return ${Code.no} end
  holder.detached = true
  update(lock, holder)
  return ${Code.yes}
end

local function resume(lock, nonce, ttlMs, details)
  local repeated = standing(lock, nonce, ttlMs, details, true)
  if repeated then return repeated end
  local detached = holderOf(lock, details.from)
  if not detached or not detached.detached or detached.revoked then return ${Code.gone} end
  removeHolder(lock, detached)
  local claim = claimOf(nonce, details)
  -- A stale copy of the data can bring back a detached claim that has been resumed already.
  if not admits(lock, claim) then return ${Code.gone} end
  claim.expiresAt = now + ttlMs
  grant(lock, claim)
  return claim.token
end
`;
