import type { Finding } from '../../store.ts';
import { CHANNEL_PREFIX } from './protocol.ts';
import type { Server } from './topology.ts';

export async function info(server: Server, section: string): Promise<Record<string, string | undefined>> {
  const text = String(await server.send(['INFO', section]));
  return Object.fromEntries(Array.from(text.matchAll(/^(\w+):(.*)$/gm), ([, key, value]) => [key, value]));
}

export async function evictionFinding(server: Server): Promise<Finding> {
  const { maxmemory, maxmemory_policy: policy } = await info(server, 'memory');
  const topic = 'eviction policy';
  if (policy === 'noeviction') return { topic, detail: policy };
  if (maxmemory === '0') return { topic, detail: `${policy}, but with no maxmemory nothing is evicted` };
  return {
    topic,
    detail: `maxmemory-policy is ${policy}: Redis may evict a lock, so each eviction pauses new grants`,
    remedy: 'Set maxmemory-policy to noeviction, or keep locks on a server that is not a cache',
  };
}

async function versionFinding(server: Server): Promise<Finding> {
  const { redis_version: redis = '', valkey_version: valkey } = await info(server, 'server');
  const finding = { topic: 'version', detail: valkey ? `Valkey ${valkey}` : `Redis ${redis}` };
  const tooOld = redis.localeCompare('6.2', 'en', { numeric: true }) < 0;
  return tooOld ? { ...finding, remedy: 'Upgrade to Redis 6.2 or later' } : finding;
}

async function channelFinding(server: Server): Promise<Finding> {
  await server.send(['PUBLISH', `${CHANNEL_PREFIX}doctor`, '']);
  await server.send(['PUBSUB', 'NUMSUB', `${CHANNEL_PREFIX}doctor`]);
  return { topic: 'permissions', detail: 'channels are allowed' };
}

function refusal(remedy: string): (error: Error) => Finding {
  return (error) => {
    if (!/NOPERM/.test(error.message)) throw error;
    return { topic: 'permissions', detail: error.message, remedy };
  };
}

/** What these servers have to say, with each finding once. */
export async function diagnose(servers: readonly Server[]): Promise<Finding[]> {
  const noInfo = refusal('Add +info to the ACL');
  const noChannels = refusal(`Add +subscribe +publish +pubsub|numsub &${CHANNEL_PREFIX}* to the ACL`);
  const findings = await Promise.all(
    servers.flatMap((server) => [
      versionFinding(server).catch(noInfo),
      evictionFinding(server).catch(noInfo),
      channelFinding(server).catch(noChannels),
    ]),
  );
  return [...new Map(findings.map((finding) => [finding.detail, finding])).values()];
}
