import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { freePort } from './ports.ts';

/** `up` is from the client to the server. */
export type Direction = 'up' | 'down' | 'both';

export interface Chunk {
  readonly direction: 'up' | 'down';
  /** Connections are numbered from 0, as they are made. */
  readonly connection: number;
  readonly data: Buffer;
}

export interface TcpProxy {
  readonly port: number;
  /** Where new connections go. */
  target: number;
  /** How many connections are open. */
  readonly connections: number;
  /** Closes the open connections, or the one with this number. New ones are let through. */
  cut(connection?: number): void;
  /** Cuts, and closes each new connection at once. */
  refuse(): void;
  /** Silently loses what is sent, a close included. A connection that lost bytes is closed by `heal`. */
  drop(direction?: Direction): void;
  /** Keeps what is sent, a close included, until `heal` delivers it: a partition that TCP outlives. */
  hold(direction?: Direction): void;
  delay(ms: number, direction?: Direction): void;
  /** Ends all of the above. */
  heal(): void;
  /** Calls `listener` before each chunk is passed on, so that a fault set there hits it. Returns how to stop. */
  watch(listener: (chunk: Chunk) => void): () => void;
  /** Starts recording what clients send. Returns a function that stops, and gives the chunks. */
  record(): () => Chunk[];
  /** Delivers chunks to the server again, on a connection of their own, and resolves to its first reply. */
  replay(chunks: Chunk[]): Promise<Buffer>;
  stop(): Promise<void>;
}

export async function startProxy(target: number, port?: number): Promise<TcpProxy> {
  const clear = () => ({ drop: false, hold: false, delayMs: 0 });
  const faults = { up: clear(), down: clear() };
  const set = (direction: Direction, fault: object) => {
    for (const each of direction === 'both' ? ['up', 'down'] : [direction]) Object.assign(faults[each], fault);
  };
  const open = new Map<number, { damaged: boolean; sockets: Socket[]; flushes: (() => void)[] }>();
  const listeners = new Set<(chunk: Chunk) => void>();
  let refusing = false;
  let count = 0;

  function relay(connection: number, direction: 'up' | 'down', from: Socket, to: Socket): () => void {
    const pair = open.get(connection);
    const fault = faults[direction];
    /** `data` is undefined for the close. */
    const queue: { at: number; data?: Buffer }[] = [];
    let timer: NodeJS.Timeout | undefined;
    const flush = () => {
      clearTimeout(timer);
      while (queue.length > 0 && !fault.hold) {
        const leftMs = queue[0].at + fault.delayMs - performance.now();
        if (leftMs > 0) {
          timer = setTimeout(flush, leftMs).unref();
          return;
        }
        const { data } = queue.shift();
        if (data) to.write(data);
        else to.destroySoon();
      }
    };
    const pass = (data?: Buffer) => {
      if (fault.drop) pair.damaged = true;
      else queue.push({ at: performance.now(), data });
      flush();
    };
    from.on('data', (data) => {
      for (const listener of listeners) listener({ direction, connection, data });
      pass(data);
    });
    from.on('error', () => {});
    from.on('close', () => {
      pass();
      if (to.destroyed) open.delete(connection);
    });
    return flush;
  }

  const server = createServer({ noDelay: true }, (client) => {
    if (refusing) return client.destroy();
    const upstream = connect({ port: proxy.target, host: '127.0.0.1', noDelay: true });
    const connection = count++;
    const pair = { damaged: false, sockets: [client, upstream], flushes: [] };
    open.set(connection, pair);
    pair.flushes.push(relay(connection, 'up', client, upstream), relay(connection, 'down', upstream, client));
  });

  const proxy: TcpProxy = {
    port: port ?? (await freePort()),
    target,
    get connections() {
      return open.size;
    },
    cut(connection) {
      for (const [each, { sockets }] of open) {
        if (connection === undefined || each === connection) for (const socket of sockets) socket.destroy();
      }
    },
    refuse() {
      refusing = true;
      proxy.cut();
    },
    drop: (direction = 'both') => set(direction, { drop: true }),
    hold: (direction = 'both') => set(direction, { hold: true }),
    delay: (delayMs, direction = 'both') => set(direction, { delayMs }),
    heal() {
      refusing = false;
      set('both', clear());
      for (const [connection, { damaged, flushes }] of open) {
        if (damaged) proxy.cut(connection);
        else for (const flush of flushes) flush();
      }
    },
    watch(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
    record() {
      const chunks: Chunk[] = [];
      const stop = proxy.watch((chunk) => chunk.direction === 'up' && chunks.push(chunk));
      return () => {
        stop();
        return chunks;
      };
    },
    async replay(chunks) {
      const socket = connect(proxy.target, '127.0.0.1');
      socket.write(Buffer.concat(chunks.map(({ data }) => data)));
      const [reply] = await once(socket, 'data');
      socket.destroy();
      return reply;
    },
    async stop() {
      proxy.refuse();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  await once(server.listen(proxy.port, '127.0.0.1'), 'listening');
  return proxy;
}
