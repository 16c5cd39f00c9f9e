import { Code } from '../protocol.ts';

/** Looking at a name and revoking its holder. */
export const OPERATOR_STEPS = `
local function show(claim)
  return {
    nonce = claim.nonce, id = idOf(claim), ownId = claim.id ~= nil, owner = claim.owner, meta = claim.meta,
    weight = claim.weight, limit = claim.limit, since = claim.since, expiresAt = claim.expiresAt,
    -- JSON would keep only 14 digits of a number.
    token = format('%d', claim.token or 0), detached = claim.detached, revoked = claim.revoked,
  }
end

-- One page of claims, as JSON. Details: the cursors 'holders' and 'waiters', each absent once it is done, and 'most'.
local function inspect(lock, _, _, details)
  if budget <= 0 then return ${Code.again} end
  local page, claims = { now = now, foreign = lock.foreign }, {}
  if details.holders and lock.sole then
    claims[1] = show(lock.sole)
  elseif details.holders and lock.shared then
    local scan = call('HSCAN', keyOf(lock, 'h'), details.holders, 'COUNT', details.most)
    for i = 2, #scan[2], 2 do
      local claim = cmsgpack.unpack(scan[2][i])
      if claim.expiresAt > now then claims[#claims + 1] = show(claim) end
    end
    page.holders = scan[1] ~= '0' and scan[1] or nil
  end
  if details.waiters then
    local order = call('ZRANGEBYSCORE', keyOf(lock, 'w'), '(' .. details.waiters, '+inf', 'WITHSCORES', 'LIMIT', 0, details.most)
    for i = 1, #order, 2 do
      local claim = waiterOf(lock, order[i])
      if claim and claim.expiresAt > now then claims[#claims + 1] = show(claim) end
    end
    page.waiters = #order == 2 * details.most and order[#order] or nil
  end
  budget = budget - #claims
  page.claims = claims[1] and claims or nil
  return cjson.encode(page)
end

-- Details: 'force', and the 'id' by which another client's key is known.
local function revoke(lock, nonce, _, details)
  if nonce == '' then
    if not (details.force and lock.foreign and lock.foreign.id == details.id) then return ${Code.no} end
    lock.foreign, lock.changed = nil, true
    return ${Code.yes}
  end
  local holder = holderOf(lock, nonce)
  if not holder then return ${Code.no} end
  holder.revoked = true
  if details.force then removeHolder(lock, holder) else update(lock, holder) end
  tell(nonce, -1)
  return ${Code.yes}
end
`;
