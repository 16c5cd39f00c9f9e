// One process of the sale. It serves all of its buyers at once.
import { once } from 'node:events';
import { connect } from 'lockstead';
import { openStock } from './stock.ts';

export interface Orders {
  /** Undefined for the sale with no lock. */
  url: string | undefined;
  name: string;
  stockPath: string;
  buyers: number;
}

export interface Visit {
  outcome: 'sold' | 'sold out' | 'failed';
  waitedMs: number;
}

export type Report = { ready: true } | { visits: Visit[] } | { warning: string } | { error: string };

const report = (message: Report) => new Promise((resolve) => process.send?.(message, resolve));

async function serve({ url, name, stockPath, buyers }: Orders): Promise<void> {
  await using locks = url === undefined ? undefined : await connect(url);
  locks?.on('warning', ({ message }) => report({ warning: message }));
  const stock = await openStock(stockPath);

  async function buy(): Promise<Visit> {
    const arrivedAt = performance.now();
    const sell = async (): Promise<Visit> => {
      const waitedMs = performance.now() - arrivedAt;
      const cars = await stock.read();
      if (cars <= 0) return { outcome: 'sold out', waitedMs };
      await stock.write(cars - 1);
      return { outcome: 'sold', waitedMs };
    };
    // This line is the whole difference between the two sales.
    return locks ? locks.withLock(name, sell) : sell();
  }

  // A server that has just started grants nothing for a while, and that is no part of the sale's time.
  await locks?.withLock(name, () => {});
  const opening = once(process, 'message');
  await report({ ready: true });
  await opening;

  const openedAt = performance.now();
  const visits: Visit[] = [];
  const progress = setInterval(() => report({ visits: visits.splice(0) }), 20);
  const failed = (error: Error): Visit => {
    void report({ warning: error.message });
    return { outcome: 'failed', waitedMs: performance.now() - openedAt };
  };
  await Promise.all(Array.from({ length: buyers }, async () => visits.push(await buy().catch(failed))));
  clearInterval(progress);
  await report({ visits });
  await stock.close();
}

const orphaned = () => process.exit(1);
process.on('disconnect', orphaned);
const [orders] = await once(process, 'message');
await serve(orders).catch((error) => report({ error: error.message }));
process.off('disconnect', orphaned).disconnect();
