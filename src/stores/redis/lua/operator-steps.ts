import { Code, Flag } from '../protocol.ts';

/** Looking at a name and revoking its holder. */
export const OPERATOR_STEPS = `
local function show(page, claim)
  if not claim or claim.expiresAt <= now then return end
  budget = budget - 1
  page[#page + 1] = {
    claim.nonce, idOf(claim), claim.owner, claim.meta or '', claim.weight, claim.limit, claim.since, claim.expiresAt,
    claim.token or 0, (claim.id and ${Flag.ownId} or 0) + (claim.detached and ${Flag.detached} or 0) + (claim.revoked and ${Flag.revoked} or 0),
  }
end

-- One page: the time, the next cursors ('' once done), what holds the name if it is not ours, and then claims.
-- Details: the cursors 'holders' and 'waiters', and 'most'.
local function inspect(lock, _, _, details)
  if budget <= 0 then return ${Code.again} end
  local foreign, shared = lock.foreign, lock.shared
  local page = { now, '', '', foreign and { foreign.what, foreign.expiresAt or 0, foreign.id or nil } or '' }
  if details.holders ~= '' then
    show(page, lock.sole)
    if shared and shared.few then
      for at = 3, #shared.few, 3 do show(page, cmsgpack.unpack(shared.few[at])) end
    elseif shared then
      local cursor, records = unpack(call('HSCAN', keyOf(lock, 'h'), details.holders, 'COUNT', details.most))
      for at = 2, #records, 2 do show(page, cmsgpack.unpack(records[at])) end
      if cursor ~= '0' then page[2] = cursor end
    end
  end
  if details.waiters ~= '' and lock.queue then
    local order = front(lock, lock.queue, details.most, tonumber(details.waiters))
    for at = 1, #order, 2 do show(page, waiterOf(lock, order[at])) end
    if #order == 2 * details.most then page[3] = format('%d', order[#order]) end
  end
  return page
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
