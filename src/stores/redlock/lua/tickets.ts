import { Code } from '../../redis/protocol.ts';

/**
 * Whose turn it is. Queues in order of arrival would differ from node to node and deadlock, so waiters are sorted by a
 * ticket that their client chose, which is the same on all. A node votes for no claim that would keep an earlier
 * waiter out. It grants nothing by itself: it invites the waiters that it would now vote for, each once.
 */
export const TICKETS = `
local FRONT = 64

local function totals(lock)
  if not lock.shared then return 0, math.huge end
  local strictest = math.huge
  for limit in pairs(lock.shared.limits) do strictest = math.min(strictest, tonumber(limit)) end
  return lock.shared.load, strictest
end

local function limitOf(claim)
  return claim.limit == 0 and math.huge or claim.limit
end

local function joined(load, strictest, claim)
  return load + claim.weight, math.min(strictest, limitOf(claim))
end

-- Goes through the waiters ahead of a ticket while the rule admits them. If it leaves room, returns their totals.
local function walk(lock, ticket, nonce, admitted)
  if lock.sole or lock.foreign then return nil end
  local load, strictest = totals(lock)
  if load >= strictest then return nil end
  -- Two, whatever the budget: each look then moves a queue on, and shows whether its first waiter is alone.
  local most = math.min(math.max(budget, 2), FRONT)
  local ahead, dropped = front(lock, lock.queue, most, nil, ticket), false
  for at = 1, #ahead, 2 do
    local each = ahead[at]
    if each == nonce then return load, strictest end
    local claim = waiterOf(lock, each)
    budget = budget - 1
    if claim and claim.expiresAt > now and not hasLeft(claim) then
      lock.lapsesAt = math.min(lock.lapsesAt or math.huge, claim.expiresAt)
      load, strictest = joined(load, strictest, claim)
      if admitted and load <= strictest then admitted(claim) end
      if load >= strictest then return nil end
    else
      removeWaiter(lock, each)
      dropped = true
    end
  end
  if #ahead < 2 * most then return load, strictest end
  lock.unfinished = lock.unfinished or dropped or most < FRONT
end

local function hasTurn(lock, claim, ticket)
  local load, strictest = walk(lock, ticket, claim.nonce)
  if not load then return false end
  load, strictest = joined(load, strictest, claim)
  return load <= strictest
end

local function invite(lock)
  if not lock.queue then return end
  walk(lock, nil, nil, function(claim)
    if claim.invited then return end
    claim.invited = true
    enrol(lock, lock.queue, claim)
    lock.requeued = true
    tell(claim.nonce, 0)
  end)
end

-- Queues a claim or keeps it queued, and answers when it should ask again if it is not invited.
local function queue(lock, claim, queueMs, ticket, invited)
  claim = waiterOf(lock, claim.nonce) or claim
  claim.invited = invited
  local answer = wait(lock, claim, queueMs, ticket)
  if lock.unfinished or not lock.lapsesAt then return answer end
  -- It is behind waiters, who may have died. With no holder they are about to enter, so there is no long wait to save on.
  local lapse = ${Code.waiting} - (lock.lapsesAt - now + 2)
  return math.max(lapse, lock.shared and answer or answer - 100)
end

-- Keeps a waiter queued and casts no vote. Answers yes if it would, which is its invitation from this node.
local function stay(lock, nonce, ticket, _, details)
  if paused() or holderOf(lock, nonce) then return ${Code.yes} end
  local claim = claimOf(nonce, details)
  local invited = hasTurn(lock, claim, ticket) or nil
  local answer = queue(lock, claim, details.queueMs, ticket, invited)
  return invited and ${Code.yes} or answer
end

-- A lone waiter that checks in the short way moves only the expiry of the queue's key.
local function catchUp(lock)
  local few = lock.queue.few
  local keptUntil = few and #few == 3 and now + call('PTTL', keyOf(lock, 'q'))
  if not keptUntil or keptUntil <= lock.queue.keptUntil then return end
  local claim = waiterOf(lock, few[1])
  claim.expiresAt, lock.queue.keptUntil = keptUntil, keptUntil
  enrol(lock, lock.queue, claim)
end
`;
