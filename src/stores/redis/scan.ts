import { Script } from './script.ts';
import type { Server } from './topology.ts';

/** In Lua, because only there can a helper key's byte 255 be told from text. ARGV: cursor, pattern, key prefix. */
const SCAN = new Script(`
local page, names = redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', 1000, 'TYPE', 'string'), {}
for _, key in ipairs(page[2]) do
  if not string.find(key, '\\255', 1, true) then names[#names + 1] = string.sub(key, #ARGV[3] + 1) end
end
return { page[1], names }
`);

/** One page of a server's names that start with `start`. The first position is '0', and after the last page there is none. */
export async function scanNames(
  server: Server,
  keyPrefix: string,
  start: string,
  position: string,
): Promise<{ names: string[]; cursor: string | undefined }> {
  const pattern = `${(keyPrefix + start).replace(/[\\*?[\]]/g, '\\$&')}*`;
  const [next, names] = (await SCAN.run(server, [position, pattern, keyPrefix])) as [string, string[]];
  return { names, cursor: next === '0' ? undefined : next };
}
