import { CHANNEL_PREFIX, Code } from '../protocol.ts';

/**
 * Who waits for a name: helper `w` has their nonces in order, and helper `q` their records, with the queue's own under
 * the empty field. A waiter that has lapsed is dropped when it reaches the front.
 */
export const WAITERS = `
local function waiterOf(lock, nonce)
  local packed = call('HGET', keyOf(lock, 'q'), nonce)
  return packed and cmsgpack.unpack(packed)
end

local function removeWaiter(lock, nonce, last)
  local order = keyOf(lock, 'w')
  if last == nil then last = call('ZREM', order, nonce) == 1 and call('EXISTS', order) == 0
  elseif not last then call('ZREM', order, nonce) end
  if last then call('UNLINK', order, keyOf(lock, 'q')) else call('HDEL', keyOf(lock, 'q'), nonce) end
end

-- An instance that listened and no longer does was most likely killed. If it was only reconnecting, it queues again.
-- A Cluster node does not know who listens on the others.
local present = { [instance] = true }
local function hasLeft(claim)
  if homeTag ~= '' or not claim.listening then return false end
  local who = string.match(claim.nonce, '^[^.]*')
  if present[who] == nil then present[who] = redis.pcall('PUBSUB', 'NUMSUB', '${CHANNEL_PREFIX}' .. who)[2] ~= 0 end
  return not present[who]
end

local function grant(lock, claim)
  claim.token, claim.since, claim.listening = reserve(lock.tag, claim.turns), now, nil
  addHolder(lock, claim)
end

-- Grants to waiters from the front while the rule allows. Returns whether nobody is left waiting or in the way.
local function admit(lock)
  while not (lock.sole or paused()) do
    local front = call('ZRANGE', keyOf(lock, 'w'), '0', '1')
    if not front[1] then return true end
    if budget <= 0 then
      -- Its next step goes on from here.
      if not lock.unfinished then tell(front[1], 0) end
      lock.unfinished = true
      return false
    end
    local claim = waiterOf(lock, front[1])
    local live = claim and claim.expiresAt > now and not hasLeft(claim)
    if live and not admits(lock, claim) then return false end
    budget = budget - 1
    removeWaiter(lock, front[1], not front[2])
    if live then
      grant(lock, claim)
      tell(claim.nonce, claim.token)
    end
  end
  return false
end

-- When a waiter should ask again if it hears nothing. Those far back can afford to be late, which keeps a long queue
-- from asking all at once.
local function retryMs(lock, rank, shortestMs)
  if lock.unfinished then return 1 + rank % 50 end
  -- Nothing is published when another client releases.
  if lock.foreign or not listening then return 40 + 100 * math.min(rank, 100) end
  local lapsesAt = lock.sole and lock.sole.expiresAt or lock.shared and expiryAt(lock, '0') or now
  -- A waiter ahead may be granted and die. It renews when a third of its lease is used, so two thirds are always left.
  return math.floor(math.min(math.max(lapsesAt - now, 0) + 2, shortestMs * 2 / 3) + rank / 4)
end

-- Queues a claim, or keeps one that is queued, for queueMs from now.
local function wait(lock, claim, queueMs, isNew)
  local order, records = keyOf(lock, 'w'), keyOf(lock, 'q')
  if isNew then call('ZADD', order, format('%d', reserve(lock.tag, 1)), claim.nonce) end
  local rank = call('ZRANK', order, claim.nonce)
  if not rank then return ${Code.gone} end

  local queue = not (isNew and rank == 0) and waiterOf(lock, '') or { shortestMs = queueMs, keptUntil = 0 }
  claim.expiresAt, claim.listening = math.max(claim.expiresAt or 0, now + queueMs), listening
  local packed = cmsgpack.pack(claim)
  if claim.expiresAt <= queue.keptUntil and queueMs >= queue.shortestMs then
    call('HSET', records, claim.nonce, packed)
  else
    -- With a lease to spare, so that most renewals write only their own record.
    queue.keptUntil = math.max(queue.keptUntil, claim.expiresAt + queueMs)
    queue.shortestMs = math.min(queue.shortestMs, queueMs)
    local keptUntil = format('%d', queue.keptUntil)
    call('HSET', records, claim.nonce, packed, '', cmsgpack.pack(queue))
    call('PEXPIREAT', order, keptUntil)
    call('PEXPIREAT', records, keptUntil)
  end
  return ${Code.waiting} - retryMs(lock, rank, queue.shortestMs)
end
`;
