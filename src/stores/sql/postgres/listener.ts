import type { StoreContext } from '../../../store.ts';
import type { Notice, Push } from '../dialect.ts';
import { ignore, type PostgresPool, type PostgresQueryable } from './driver.ts';

interface Client extends PostgresQueryable {
  /** The backend's id, as given at login. */
  readonly processID: number;
  readonly connection?: { readonly stream?: { destroy(): void; unref(): void } };
  connect(): Promise<unknown>;
  end(): Promise<unknown>;
  on(event: string, listener: (message: { payload?: string }) => void): unknown;
}

const RETRY_MS = 1000;
/** Each check must be answered before the next. */
const CHECK_MS = 5000;
/** A payload must be under 8000 bytes. An empty one stands for more notices than fit. */
const LONGEST_PAYLOAD = 7900;

function channelOf(instance: string): string {
  return `lockstead_${instance}`;
}

/** The payload for each channel: nonces and tokens, with spaces between. A link needs no word from itself. */
export function payloads(notices: readonly Notice[], own: string): Record<string, string> | undefined {
  let found: Record<string, string> | undefined;
  for (const [nonce, token] of notices) {
    const instance = nonce.slice(0, nonce.indexOf('.'));
    if (instance === own) continue;
    found ??= {};
    const earlier = found[channelOf(instance)];
    const payload = `${earlier ?? ''}${nonce} ${token} `;
    found[channelOf(instance)] = earlier === '' || payload.length > LONGEST_PAYLOAD ? '' : payload;
  }
  return found;
}

/** LISTENs on a connection of its own, made with the pool's settings, so that none of the pool's is pinned. */
export class Listener implements Push {
  live = false;
  private readonly pool: PostgresPool;
  private readonly context: StoreContext;
  private client: Client | undefined;
  private timer: NodeJS.Timeout | undefined;
  private started = false;

  constructor(pool: PostgresPool, context: StoreContext) {
    this.pool = pool;
    this.context = context;
  }

  listen(): void {
    if (this.started) return;
    this.started = true;
    void this.connect();
  }

  close(): void {
    const { client } = this;
    this.started = true;
    this.live = false;
    this.client = undefined;
    clearTimeout(this.timer);
    if (!client) return;
    client.end().catch(ignore);
    // The goodbye has been written, and a silent server would never answer it.
    setImmediate(() => client.connection?.stream?.destroy());
  }

  private async connect(): Promise<void> {
    const { Client, options } = this.pool as unknown as { Client?: new (options: unknown) => Client; options: unknown };
    if (!Client) return;
    let client: Client | undefined;
    try {
      client = this.client = new Client(options);
      client.on('error', () => this.lose(client));
      client.on('notification', ({ payload = '' }) => this.hear(payload));
      this.after(CHECK_MS, () => this.lose(client));
      await client.connect();
      client.connection?.stream?.unref();
      if (!(await isDirect(client))) {
        if (this.client === client) this.close();
        return;
      }
      await client.query(`LISTEN "${channelOf(this.context.instance)}"`);
      if (this.client !== client) return;
      this.live = true;
      this.check(client);
      this.context.wakeAll();
    } catch {
      this.lose(client);
    }
  }

  private check(client: Client): void {
    this.after(CHECK_MS, () => {
      this.after(CHECK_MS, () => this.lose(client));
      client.query('SELECT 1').then(() => this.client === client && this.check(client), ignore);
    });
  }

  private lose(client: Client | undefined): void {
    if (this.client !== client) return;
    const wasLive = this.live;
    this.close();
    this.after(RETRY_MS, () => void this.connect());
    // The check-ins also bring polling back to its full rate.
    if (wasLive) this.context.wakeAll();
  }

  private hear(payload: string): void {
    if (payload === '') this.context.wakeAll();
    for (const [, nonce = '', token] of payload.matchAll(/(\S+) (\d+) /g)) {
      if (token === '0') this.context.revoked(nonce);
      else this.context.granted(nonce, Number(token));
    }
  }

  private after(delayMs: number, action: () => void): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(action, delayMs).unref();
  }
}

/** A pooler such as PgBouncer makes up the id that it gives at login. Behind one, LISTEN succeeds and hears nothing. */
export async function isDirect(client: PostgresQueryable): Promise<boolean> {
  const { rows } = await client.query('SELECT pg_backend_pid() AS id');
  return Number(rows[0].id) === (client as Client).processID;
}
