import { Code, Op } from '../protocol.ts';
import { Script } from '../script.ts';
import { BATCH } from './batch.ts';
import { CLAIM_STEPS } from './claim-steps.ts';
import { HOLDERS } from './holders.ts';
import { OPERATOR_STEPS } from './operator-steps.ts';
import { RECOVERY } from './recovery.ts';
import { ROLL } from './roll.ts';
import { RUNS } from './runs.ts';
import { passes, SHORT_WAYS } from './short-ways.ts';
import { WAITERS } from './waiters.ts';

const STEP = `
local onLock = {
  [${Op.acquireBare}] = acquire, [${Op.acquire}] = acquire, [${Op.renewBare}] = renew, [${Op.renew}] = renew,
  [${Op.releaseBare}] = release, [${Op.release}] = release, [${Op.detach}] = detach, [${Op.resume}] = resume,
  [${Op.inspect}] = inspect, [${Op.revoke}] = revoke,
}

local function step(op, tag, name, nonce, ttl, details)
  if op == ${Op.check} then return ${Code.yes} end
  if tag ~= '' and not opened[name] and not serves(tag) then return ${Code.moved} end
  opened[name] = opened[name] or open(tag, name)
  return onLock[op](opened[name], nonce, tonumber(ttl), details)
end

local handOn = admit
`;

export const LOCK_SCRIPT = new Script(
  [BATCH, RECOVERY, SHORT_WAYS, RUNS, passes([ROLL, HOLDERS, WAITERS, CLAIM_STEPS, OPERATOR_STEPS, STEP])].join(''),
);
