/**
 * Who holds a name. The name's own key is there for exactly as long as anyone does, so recipe clients stay out.
 *
 * - `lock.sole`: one exclusive holder. The key's value is its id. If that does not carry its record, helper `c` does.
 * - `lock.shared`: readers or permits. The value is `SHARED` and their totals, helper `h` has their records by nonce,
 *   and helper `e` their expiries.
 * - `lock.foreign`: a key that is not ours.
 *
 * A claim's `limit` is 0 for a reader. Changes to the key itself are written once, by `save`.
 */
export const HOLDERS = String.raw`
-- How many more claims this call may grant, drop or show. It bounds the time for which the server is held.
local budget = 200
local SHARED = '\255shared'

local function keyOf(lock, letter)
  return lock.helper .. letter .. lock.name
end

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
  local packed = lock.shared and call('HGET', keyOf(lock, 'h'), nonce)
  return packed and cmsgpack.unpack(packed)
end

local function update(lock, claim)
  lock.changed = true
  if lock.sole then return end
  call('HSET', keyOf(lock, 'h'), claim.nonce, cmsgpack.pack(claim))
  call('ZADD', keyOf(lock, 'e'), format('%d', claim.expiresAt), claim.nonce)
end

local function addHolder(lock, claim)
  if isExclusive(claim) then
    lock.sole = claim
  else
    if not lock.shared then
      -- If the key was deleted under earlier holders, their records are still there.
      call('UNLINK', keyOf(lock, 'h'), keyOf(lock, 'e'))
      lock.shared = { load = 0, limits = {}, latest = 0 }
    end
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
  call('HDEL', keyOf(lock, 'h'), claim.nonce)
  call('ZREM', keyOf(lock, 'e'), claim.nonce)
  tally(lock.shared, claim, -1)
  if lock.shared.load == 0 then lock.shared = nil end
end

local function readShared(lock, value)
  if call('EXISTS', keyOf(lock, 'h'), keyOf(lock, 'e')) < 2 then
    lock.foreign = { what = 'shared holders whose records are lost', orphan = true }
    return
  end
  lock.shared = cmsgpack.unpack(string.sub(value, #SHARED + 1))
  local most = math.max(budget, 1)
  local lapsed = call('ZRANGEBYSCORE', keyOf(lock, 'e'), '-inf', format('%d', now), 'LIMIT', 0, most)
  for _, nonce in ipairs(lapsed) do removeHolder(lock, holderOf(lock, nonce)) end
  budget, lock.unfinished = budget - #lapsed, #lapsed == most
end

local function readSole(lock, value)
  local packed = call('GET', keyOf(lock, 'c'))
  local claim = packed and cmsgpack.unpack(packed)
  lock.hadRecord = packed
  if claim and idOf(claim) == value then return claim end
  local mark, nonce, token, by = string.match(value, '^(!?)(%x+%.%d+)%.(%d+)@(.+)$')
  if not nonce then return nil end
  token = tonumber(token)
  local since = math.min(math.floor(token / 1000), now)
  return { nonce = nonce, token = token, owner = by, since = since, weight = 1, limit = 1, revoked = mark == '!' }
end

local function open(tag, name)
  local lock = { tag = tag, name = name, key = prefix .. name, helper = helper .. tag }
  local value = redis.pcall('GET', lock.key)
  if not value then return lock end
  local ttl = call('PTTL', lock.key)
  if type(value) ~= 'string' then
    lock.foreign = { what = 'a key of type ' .. call('TYPE', lock.key).ok .. ', which is not a lock' }
  elseif ttl < 0 then
    lock.foreign = { what = 'a key with no expiry, which is not a lock' }
  elseif string.sub(value, 1, #SHARED) == SHARED then
    readShared(lock, value)
  else
    lock.sole = readSole(lock, value)
    if lock.sole then lock.sole.expiresAt = now + ttl
    else lock.foreign = { what = 'a key that another client set', id = #value <= 512 and value } end
  end
  if lock.foreign and ttl >= 0 then lock.foreign.expiresAt = now + ttl end
  return lock
end

local function expiryAt(lock, rank)
  return call('ZRANGE', keyOf(lock, 'e'), rank, rank, 'WITHSCORES')[2]
end

local function save(lock)
  local sole = lock.sole
  local hasRecord = sole and not isPlain(sole)
  if sole then
    local expiresAt = format('%d', sole.expiresAt)
    call('SET', lock.key, ((sole.revoked and not hasRecord) and '!' or '') .. idOf(sole), 'PXAT', expiresAt)
    if hasRecord then call('SET', keyOf(lock, 'c'), cmsgpack.pack(sole), 'PXAT', expiresAt) end
  elseif lock.shared then
    local expiresAt = format('%d', expiryAt(lock, '-1'))
    call('SET', lock.key, SHARED .. cmsgpack.pack(lock.shared), 'PXAT', expiresAt)
    call('PEXPIREAT', keyOf(lock, 'h'), expiresAt)
    call('PEXPIREAT', keyOf(lock, 'e'), expiresAt)
  else
    call('DEL', lock.key)
  end
  if lock.hadRecord and not hasRecord then call('DEL', keyOf(lock, 'c')) end
end
`;
