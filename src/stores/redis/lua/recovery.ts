/**
 * `paused()`: whether the server may have forgotten a lock less than a recovery grace ago. It also reads the clock, and
 * is called before anything is granted or renewed.
 *
 * A marker key remembers what the server was at the last look. A restart and a promotion both change the replication
 * id, and an eviction changes a counter, so while those two stand nothing more has to be read.
 */
export const RECOVERY = String.raw`
local function field(info, label)
  local _, last = string.find(info, label, 1, true)
  return last and string.match(info, '^[^\r]*', last + 1)
end

local function reassess(marker, replication, evicted)
  local server = call('INFO', 'server')
  local runId, offset = field(server, 'run_id:'), field(replication, 'second_repl_offset:')
  if not marker or marker.runId ~= runId then
    -- Uptime is in whole seconds, and may be up to one too many.
    local startedAt = now - math.max(field(server, 'uptime_in_seconds:') - 1, 0) * 1000
    marker = { runId = runId, offset = '-1', evicted = '0', since = startedAt, cause = 'started' }
  end
  -- A first replica changes the replication id too, but only a promotion sets the second offset.
  local cause = (evicted ~= marker.evicted and 'evicted') or (offset ~= marker.offset and offset ~= '-1' and 'promoted')
  if cause then marker.since, marker.cause = now, cause end
  marker.offset, marker.evicted = offset, evicted
  return marker
end

local function paused()
  if recovery then return recovery.leftMs > 0 end
  readClock()
  -- A write that changes nothing. A replica refuses it, and after it a server that is out of memory lets us write.
  local markerKey = helper .. homeTag .. 's'
  call('DEL', helper .. homeTag)
  if graceMs == 0 then
    recovery = { leftMs = 0, runId = '' }
    return false
  end

  local replication = redis.pcall('INFO', 'replication')
  if replication.err then error('NOINFO ' .. replication.err) end
  local id, evicted = field(replication, 'master_replid:'), field(call('INFO', 'stats'), 'evicted_keys:')
  local packed = call('GET', markerKey)
  local marker = packed and cmsgpack.unpack(packed)
  if not marker or marker.id ~= id or marker.evicted ~= evicted or marker.since > now then
    marker = reassess(marker, replication, evicted)
    -- If the clock has stepped back, the pause must not last until it has caught up.
    marker.id, marker.since = id, math.min(marker.since, now)
    call('SET', markerKey, cmsgpack.pack(marker))
  end
  marker.leftMs = math.max(marker.since + graceMs - now, 0)
  recovery = marker
  return marker.leftMs > 0
end
`;
