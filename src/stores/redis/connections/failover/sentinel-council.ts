import { isIP } from 'node:net';
import { StoreUnavailableError } from '../../../../errors.ts';
import { type Endpoint, labelOf } from '../wire.ts';
import { type Council, type Identity, majorityAt, type Report, type Seat } from './council.ts';

export interface SentinelView {
  readonly id: string;
  readonly primary: Endpoint;
  /** Empty for up to ten seconds after a failover. */
  readonly runId: string;
  /** How long before it answered this Sentinel last read the run id. It does so every ten seconds. */
  readonly runIdAgeMs: number;
  /** The primary is down, or a failover is under way. */
  readonly troubled: boolean;
  readonly peers: readonly Endpoint[];
}

export function fieldsOf(reply: unknown): Record<string, string> {
  const list = reply as string[];
  return Object.fromEntries(list.flatMap((field, i) => (i % 2 ? [] : [[field, list[i + 1] as string]])));
}

function endpointOf({ ip = '', port }: Record<string, string>): Endpoint {
  return { host: ip, port: Number(port) };
}

/** Where a Sentinel's run id is out of date for a known reason, the address stands in for it. */
function namesProcess({ view, sentAt }: Report<SentinelView>, endpoint: Endpoint, identity: Identity): boolean {
  if (view.runId === identity.runId) return true;
  if (labelOf(view.primary) !== labelOf(endpoint)) return false;
  // A host name can lead to two live processes, so a restart counts only behind an IP address.
  return view.runId === '' || (isIP(endpoint.host) !== 0 && identity.startedBy > sentAt - view.runIdAgeMs);
}

function explain(error: Error): never {
  if (!/NOAUTH/.test(error.message)) throw error;
  throw new StoreUnavailableError(`${error.message} The Sentinels' own password goes in sentinelPassword`);
}

function agree(one: SentinelView, other: SentinelView): boolean {
  return labelOf(one.primary) === labelOf(other.primary) || (one.runId !== '' && one.runId === other.runId);
}

/** The primary is the one that most of all the Sentinels of the group `name` name. */
export function sentinelCouncil(name: string): Council<SentinelView> {
  return {
    kind: 'sentinel',
    members: 'Sentinels',

    async question(witness) {
      const [primary, peers, id] = await Promise.all([
        witness.send(['SENTINEL', 'MASTER', name]).then(fieldsOf),
        witness.send(['SENTINEL', 'SENTINELS', name]),
        witness.send(['SENTINEL', 'MYID']),
      ]).catch(explain);
      return {
        id: id as string,
        primary: endpointOf(primary),
        runId: primary.runid ?? '',
        runIdAgeMs: Number(primary['info-refresh']),
        troubled: /_down|failover/.test(primary.flags ?? ''),
        peers: (peers as unknown[]).map(fieldsOf).map(endpointOf),
      };
    },

    judge(reports, listed) {
      // A Sentinel that has just been reset knows of no other, and must not pass for the whole group.
      const total = Math.max(Math.min(listed, 3), reports.length, ...reports.map(({ view }) => view.peers.length + 1));
      const named = reports
        .map(({ view }) => view)
        .sort((one, other) => one.id.localeCompare(other.id))
        .find((view) => reports.filter((other) => agree(view, other.view)).length > total / 2)?.primary;
      const seatAt = (endpoint: Endpoint): Seat => ({
        key: labelOf(endpoint),
        endpoint,
        lastSlot: 0,
        vouchedAt(identity) {
          const agreeing = reports.filter(
            (report) => !report.view.troubled && namesProcess(report, endpoint, identity),
          );
          return majorityAt(agreeing, total);
        },
      });
      // Port 0 marks a Sentinel whose address another has taken.
      const voters = reports.flatMap(({ view }) => view.peers).filter(({ port }) => port > 0);
      return { seats: named ? [seatAt(named)] : [], voters, reserves: [] };
    },
  };
}
