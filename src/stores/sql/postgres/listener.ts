import type { StoreContext } from '../../../store.ts';
import type { Push, Row } from '../dialect.ts';
import { ignore, isDirect, type PostgresPool, type PostgresQueryable } from './driver.ts';
import { channelOf, readPayload } from './payloads.ts';

interface Client extends PostgresQueryable {
  readonly connection?: { readonly stream?: { destroy(): void; unref(): void } };
  connect(): Promise<unknown>;
  end(): Promise<unknown>;
  on(event: string, listener: (message: { channel?: string; payload?: string }) => void): unknown;
}

const RETRY_MS = 1000;
/** Each check must be answered before the next. */
const CHECK_MS = 5000;

/** LISTENs on a connection of its own, made with the pool's settings, so that none of the pool's is pinned. */
export class Listener implements Push {
  live = false;
  private readonly pool: PostgresPool;
  private readonly context: StoreContext;
  private client: Client | undefined;
  private timer: NodeJS.Timeout | undefined;
  private started = false;
  private onRow: (row: Row) => void = ignore;

  constructor(pool: PostgresPool, context: StoreContext) {
    this.pool = pool;
    this.context = context;
  }

  listen(onRow: (row: Row) => void): void {
    this.onRow = onRow;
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
    const channel = channelOf(this.context.instance);
    let client: Client | undefined;
    try {
      client = this.client = new Client(options);
      client.on('error', () => this.lose(client));
      // Behind a pooler, a connection can be handed what some other client once listened for.
      client.on('notification', ({ channel: heardOn, payload = '' }) => heardOn === channel && this.hear(payload));
      this.after(CHECK_MS, () => this.lose(client));
      await client.connect();
      client.connection?.stream?.unref();
      // Behind a pooler, LISTEN succeeds and hears nothing.
      if (!(await isDirect(client))) {
        if (this.client === client) this.close();
        return;
      }
      await client.query(`LISTEN "${channel}"`);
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
    const word = readPayload(payload);
    if (!word) this.context.wakeAll();
    if (word?.row) this.onRow(word.row);
    for (const [nonce, token] of word?.notices ?? []) {
      if (token) this.context.granted(nonce, token);
      else this.context.revoked(nonce);
    }
  }

  private after(delayMs: number, action: () => void): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(action, delayMs).unref();
  }
}
