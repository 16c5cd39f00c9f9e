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

/** One page of the names that start with `start`, going through the servers one after another. */
export async function scanNames(
  servers: readonly Server[],
  keyPrefix: string,
  start: string,
  cursor = '0:0',
): Promise<{ names: string[]; cursor: string | undefined }> {
  const [index, position] = cursor.split(':') as [string, string];
  const server = servers[Number(index)];
  if (!server) return { names: [], cursor: undefined };
  const pattern = `${(keyPrefix + start).replace(/[\\*?[\]]/g, '\\$&')}*`;
  const [next, names] = (await SCAN.run(server, [position, pattern, keyPrefix])) as [string, string[]];
  return { names, cursor: next === '0' ? `${Number(index) + 1}:0` : `${index}:${next}` };
}
