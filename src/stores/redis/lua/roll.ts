/**
 * A roll is a name's waiters or its shared holders: claims by nonce, in the order of a score and then of the nonce.
 *
 * A few are kept in the roll itself, which is stored as one string: `few` has the nonce, score and packed record of each
 * in turn. More than that move for good to a hash of records and a sorted set of scores, named by the roll's `letter`
 * in small and capital form, so that no step costs more than the logarithm of their number.
 */
export const ROLL = `
local FEW = 12

local function keyOf(lock, letter)
  return lock.helper .. letter .. lock.name
end

local function keysOf(lock, roll)
  return keyOf(lock, roll.letter), keyOf(lock, string.upper(roll.letter))
end

local function placeIn(few, nonce)
  for at = 1, #few, 3 do
    if few[at] == nonce then return at end
  end
end

local function lookUp(lock, roll, nonce)
  if not roll then return nil end
  local at = roll.few and placeIn(roll.few, nonce)
  local packed = at and roll.few[at + 2] or not roll.few and call('HGET', keyOf(lock, roll.letter), nonce)
  return packed and cmsgpack.unpack(packed) or nil
end

-- Takes a claim off the roll, and says whether that leaves it empty.
local function strike(lock, roll, nonce)
  local few = roll.few
  if few then
    for i = placeIn(few, nonce) or #few + 1, #few do few[i] = few[i + 3] end
    return not few[1]
  end
  local records, scores = keysOf(lock, roll)
  call('HDEL', records, nonce)
  call('ZREM', scores, nonce)
  return call('EXISTS', scores) == 0
end

-- Writes a claim's record. With no score, the claim is on the roll already and keeps its place.
local function enrol(lock, roll, claim, score)
  local few, nonce, packed = roll.few, claim.nonce, cmsgpack.pack(claim)
  if few and not score then
    few[placeIn(few, nonce) + 2] = packed
    return
  end
  if few then
    strike(lock, roll, nonce)
    local at = #few + 1
    while at > 1 and (few[at - 2] > score or few[at - 2] == score and few[at - 3] > nonce) do at = at - 3 end
    table.insert(few, at, nonce)
    table.insert(few, at + 1, score)
    table.insert(few, at + 2, packed)
    if #few <= 3 * FEW then return end
  end
  local records, scores = keysOf(lock, roll)
  -- If an earlier roll was deleted, its records are still there.
  if few then call('UNLINK', records, scores) end
  local moved = few or { nonce, score, packed }
  for at = 1, #moved, 3 do
    call('HSET', records, moved[at], moved[at + 2])
    if score then call('ZADD', scores, format('%d', moved[at + 1]), moved[at]) end
  end
  roll.few = nil
end

-- The nonce and score of each of the first claims whose scores are above one and at most another, if given.
local function front(lock, roll, most, above, upTo)
  if not roll then return {} end
  local few, found = roll.few, {}
  if not few then
    local from, to = above and format('(%d', above) or '-inf', upTo and format('%d', upTo) or '+inf'
    return call('ZRANGEBYSCORE', select(2, keysOf(lock, roll)), from, to, 'WITHSCORES', 'LIMIT', '0', format('%d', most))
  end
  for at = 1, #few, 3 do
    local count, score = #found, few[at + 1]
    if count == 2 * most or upTo and score > upTo then break end
    if not above or score > above then found[count + 1], found[count + 2] = few[at], score end
  end
  return found
end

local function rankOf(lock, roll, nonce)
  if roll.few then return (placeIn(roll.few, nonce) - 1) / 3 end
  return call('ZRANK', select(2, keysOf(lock, roll)), nonce)
end

-- Stores a roll, after a mark, in this key.
local function keepUntil(lock, roll, key, mark, time)
  time = format('%d', time)
  call('SET', key, mark .. cmsgpack.pack(roll), 'PXAT', time)
  if roll.few then return end
  local records, scores = keysOf(lock, roll)
  call('PEXPIREAT', records, time)
  call('PEXPIREAT', scores, time)
end
`;
