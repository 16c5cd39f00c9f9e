import { Code } from '../../redis/protocol.ts';

/** How long the bid of a resumer that has died keeps others out. */
const BID_MS = 1000;

/**
 * Resuming a detached claim. If resumers simply took it, three of them could get one node each and none would win. So
 * each first bids, which can be withdrawn, and only one whose bid most nodes accepted goes on to take it.
 */
export const BIDS = `
-- Answers with the least token that this node would record. Details: 'from', the nonce of the detached claim.
local function bid(lock, nonce, _, _, details)
  if paused() then return ${Code.paused} end
  if not holderOf(lock, nonce) then
    local old = holderOf(lock, details.from)
    if not old or not old.detached or old.revoked then return ${Code.gone} end
    if old.heir and old.heir ~= nonce and old.heirUntil > now then return ${Code.busy} end
    old.heir, old.heirUntil = nonce, now + ${BID_MS}
    update(lock, old)
  end
  return math.max(mark(), nowUs)
end

local function withdraw(lock, nonce, _, _, details)
  local old = holderOf(lock, details.from)
  if not old or old.heir ~= nonce then return ${Code.no} end
  old.heir, old.heirUntil = nil, nil
  update(lock, old)
  return ${Code.yes}
end

-- A node hands a claim over only once, so at most one resumer gets most of them, whatever became of the bids.
local function take(lock, nonce, token, ttlMs, details)
  if paused() then return ${Code.paused} end
  if not holderOf(lock, nonce) then
    local old = holderOf(lock, details.from)
    if not old or old.revoked then return ${Code.gone} end
    local claim = claimOf(nonce, details)
    bury(old.nonce, old)
    removeHolder(lock, old)
    claim.token, claim.expiresAt = token, now + ttlMs
    addHolder(lock, claim)
  end
  return keep(lock, nonce, token, ttlMs, details)
end
`;
