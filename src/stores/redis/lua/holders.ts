/**
 * Who holds a name. The name's own key is there for exactly as long as anyone does, so recipe clients stay out.
 *
 * - `lock.sole`: one exclusive holder. The key's value is its id. If that does not carry its record, helper `c` does.
 * - `lock.shared`: readers or permits. The value is `SHARED` and their roll, by expiry, with their totals. One that took
 *   the short way has left its record as the value.
 * - `lock.foreign`: a key that is not ours.
 *
 * A claim's `limit` is 0 for a reader. Changes to the key itself are written once, by `saveHolders`.
 */
export const HOLDERS = String.raw`
-- How many more claims this call may grant, drop or show. It bounds the time for which the server is held.
local budget = 100
local SHARED = '\255shared'

local function isExclusive(claim)
  return claim.weight == claim.limit
end

local function isPlain(claim)
  return claim.limit == 1 and not claim.id and not claim.meta
end

local function idOf(claim)
  if claim.token and isPlain(claim) then return format('%s.%d@%s', claim.nonce, claim.token, claim.owner) end
  return claim.id or claim.nonce
end

-- The rule: a claim joins the holders if all their weights and its own fit under the smallest of all their limits.
local function admits(lock, claim)
  if lock.sole or lock.foreign then return false end
  if not lock.shared then return true end
  local load = lock.shared.load + claim.weight
  for limit in pairs(lock.shared.limits) do
    if load > tonumber(limit) then return false end
  end
  return claim.limit == 0 or load <= claim.limit
end

local function tally(shared, claim, sign)
  shared.load = shared.load + sign * claim.weight
  if claim.limit == 0 then return end
  local limit = format('%d', claim.limit)
  local holders = (shared.limits[limit] or 0) + sign
  shared.limits[limit] = holders > 0 and holders or nil
end

local function holderOf(lock, nonce)
  if lock.sole then return lock.sole.nonce == nonce and lock.sole end
  return lookUp(lock, lock.shared, nonce)
end

local function update(lock, claim)
  lock.changed = true
  if not lock.sole then enrol(lock, lock.shared, claim, claim.expiresAt) end
end

local function addHolder(lock, claim)
  if isExclusive(claim) then
    lock.sole = claim
  else
    lock.shared = lock.shared or { letter = 'h', few = {}, load = 0, limits = {}, latest = 0 }
    lock.shared.latest = math.max(lock.shared.latest, claim.token)
    tally(lock.shared, claim, 1)
  end
  update(lock, claim)
end

local function removeHolder(lock, claim)
  lock.changed = true
  if lock.sole then
    lock.sole = nil
    return
  end
  strike(lock, lock.shared, claim.nonce)
  tally(lock.shared, claim, -1)
  if lock.shared.load == 0 then lock.shared = nil end
end

local function readShared(lock, value)
  local shared = cmsgpack.unpack(string.sub(value, #SHARED + 1))
  if not shared.few and call('EXISTS', keysOf(lock, shared)) < 2 then
    lock.foreign = { what = 'shared holders whose records are lost', orphan = true }
    return
  end
  lock.shared = shared
  local most = math.max(budget, 1)
  local lapsed = front(lock, shared, most, nil, now)
  for at = 1, #lapsed, 2 do removeHolder(lock, holderOf(lock, lapsed[at])) end
  budget, lock.unfinished = budget - #lapsed / 2, #lapsed == 2 * most
end

local function readLone(value, record)
  local claim = record and cmsgpack.unpack(record)
  if claim and idOf(claim) == value then return claim end
  local mark, nonce, token, weight, limit, by = string.match(value, LONE)
  if not nonce then return nil end
  token = tonumber(token)
  return {
    nonce = nonce, token = token, owner = by, since = math.min(math.floor(token / 1000), now), expiresAt = nil,
    weight = tonumber(weight) or 1, limit = tonumber(limit) or 1, revoked = mark == '!' or nil,
  }
end

local function open(tag, name)
  local lock = { tag = tag, name = name, key = prefix .. name, helper = helper .. tag, sole = nil, changed = nil }
  local value, record, queue = unpack(call('MGET', lock.key, keyOf(lock, 'c'), keyOf(lock, 'q')))
  local ttl = call('PTTL', lock.key)
  lock.hadRecord, lock.queue = record or nil, queue and cmsgpack.unpack(queue) or nil
  if ttl == -2 then return lock end
  if not value then
    lock.foreign = { what = 'a key of type ' .. call('TYPE', lock.key).ok .. ', which is not a lock' }
  elseif ttl < 0 then
    lock.foreign = { what = 'a key with no expiry, which is not a lock' }
  elseif string.sub(value, 1, #SHARED) == SHARED then
    readShared(lock, value)
  else
    local claim = readLone(value, record)
    if claim then
      claim.expiresAt = now + ttl
      addHolder(lock, claim)
      lock.changed = nil
    else
      lock.foreign = { what = 'a key that another client set', id = #value <= 512 and value }
    end
  end
  if lock.foreign and ttl >= 0 then lock.foreign.expiresAt = now + ttl end
  return lock
end

local function lastExpiry(lock)
  local few = lock.shared.few
  return few and few[#few - 1] or call('ZRANGE', keyOf(lock, 'H'), '-1', '-1', 'WITHSCORES')[2]
end

local function saveHolders(lock)
  local sole = lock.sole
  local hasRecord = sole and not isPlain(sole)
  if sole then
    local expiresAt = format('%d', sole.expiresAt)
    call('SET', lock.key, ((sole.revoked and not hasRecord) and '!' or '') .. idOf(sole), 'PXAT', expiresAt)
    if hasRecord then call('SET', keyOf(lock, 'c'), cmsgpack.pack(sole), 'PXAT', expiresAt) end
  elseif lock.shared then
    keepUntil(lock, lock.shared, lock.key, SHARED, lastExpiry(lock))
  else
    call('DEL', lock.key)
  end
  if lock.hadRecord and not hasRecord then call('DEL', keyOf(lock, 'c')) end
end
`;
