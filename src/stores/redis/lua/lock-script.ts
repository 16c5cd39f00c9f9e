import { Code, Op } from '../protocol.ts';
import { Script } from '../script.ts';
import { BATCH, STRIDE } from './batch.ts';
import { CLAIM_STEPS } from './claim-steps.ts';
import { HOLDERS } from './holders.ts';
import { OPERATOR_STEPS } from './operator-steps.ts';
import { PLAIN } from './plain.ts';
import { RECOVERY } from './recovery.ts';
import { RUNS } from './runs.ts';
import { WAITERS } from './waiters.ts';

/** Runs the steps that the short way left, in order. Each name is read once, and handed on and written once at the end. */
const MAIN = `
local onLock = {
  [${Op.acquirePlain}] = acquire, [${Op.acquire}] = acquire, [${Op.renewPlain}] = renew, [${Op.renew}] = renew,
  [${Op.releasePlain}] = release, [${Op.release}] = release, [${Op.detach}] = detach, [${Op.resume}] = resume,
  [${Op.inspect}] = inspect, [${Op.revoke}] = revoke,
}

local function step(op, tag, name, nonce, ttl, details)
  if op == ${Op.check} then return ${Code.yes} end
  if tag ~= '' and not opened[name] and not serves(tag) then return ${Code.moved} end
  if op == ${Op.record} then return record(tag, name, ttl, details) end
  if op == ${Op.recall} then return recall(tag, name) end
  opened[name] = opened[name] or open(tag, name)
  return onLock[op](opened[name], nonce, tonumber(ttl), details)
end

paused()
while place <= count do
  answers[place] = step(unpack(steps, (place - 1) * ${STRIDE} + 1, place * ${STRIDE}))
  place = plain(place + 1)
end
for _, lock in pairs(opened) do
  admit(lock)
  if lock.changed and not lock.foreign then save(lock) end
end
return reply()
`;

export const LOCK_SCRIPT = new Script(
  [BATCH, RECOVERY, PLAIN, HOLDERS, WAITERS, CLAIM_STEPS, OPERATOR_STEPS, RUNS, MAIN].join(''),
);
