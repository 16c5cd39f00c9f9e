import { CHANNEL_PREFIX, Code } from '../protocol.ts';

/**
 * Who waits for a name: `lock.queue`, a roll in helper `q`. It also has the `last` place given out, the `shortestMs` that
 * a waiter has asked to be kept for, and when the last could lapse. One that has lapsed is dropped when it reaches the front.
 */
export const WAITERS = `
local function waiterOf(lock, nonce)
  return lookUp(lock, lock.queue, nonce)
end

local function removeWaiter(lock, nonce)
  if not lock.queue then return end
  lock.requeued = true
  if strike(lock, lock.queue, nonce) then lock.queue = nil end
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
    local nonce = lock.queue and front(lock, lock.queue, 1)[1]
    if not nonce then return true end
    if budget <= 0 then
      -- Its next step goes on from here.
      if not lock.unfinished then tell(nonce, 0) end
      lock.unfinished = true
      return false
    end
    local claim = waiterOf(lock, nonce)
    local live = claim and claim.expiresAt > now and not hasLeft(claim)
    if live and not admits(lock, claim) then return false end
    budget = budget - 1
    removeWaiter(lock, nonce)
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
  local lapsesAt = lock.sole and lock.sole.expiresAt or front(lock, lock.shared, 1)[2] or now
  -- A waiter ahead may be granted and die. It renews when a third of its lease is used, so two thirds are always left.
  return math.floor(math.min(math.max(lapsesAt - now, 0) + 2, shortestMs * 2 / 3) + rank / 4)
end

-- Keeps a claim in the queue for queueMs from now. With no place given, it has one already.
local function wait(lock, claim, queueMs, place)
  local queue = lock.queue or { letter = 'w', few = {}, last = 0, shortestMs = queueMs, keptUntil = 0 }
  lock.queue, lock.requeued = queue, true
  claim.expiresAt, claim.listening = math.max(claim.expiresAt or 0, now + queueMs), listening
  queue.last, queue.shortestMs = place or queue.last, math.min(queue.shortestMs, queueMs)
  queue.keptUntil = math.max(queue.keptUntil, claim.expiresAt)
  enrol(lock, queue, claim, place)
  local rank = rankOf(lock, queue, claim.nonce)
  return rank and ${Code.waiting} - retryMs(lock, rank, queue.shortestMs) or ${Code.gone}
end

-- Writes what the batch has changed of a name.
local function save(lock)
  if lock.changed and not lock.foreign then saveHolders(lock) end
  if not lock.requeued then return end
  if lock.queue then keepUntil(lock, lock.queue, keyOf(lock, 'q'), '', lock.queue.keptUntil) else call('DEL', keyOf(lock, 'q')) end
end
`;
