import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Orders, Report, Visit } from './shop.ts';

export interface Plan {
  url: string | undefined;
  folder: string;
  processes: number;
  buyers: number;
  cars: number;
  onProgress(served: number): void;
  onWarning(message: string): void;
}

export interface Result {
  sold: number;
  oversold: number;
  /** Buyers who got an error, or heard "sold out" of a car that was never sold. */
  wronglyRefused: number;
  timeMs: number;
  /** Sorted. */
  waitsMs: number[];
}

export async function runSale({ url, folder, processes, buyers, cars, onProgress, onWarning }: Plan): Promise<Result> {
  const id = randomUUID();
  const orders: Orders = { url, name: `flash-sale:${id}`, stockPath: join(folder, id), buyers: buyers / processes };
  writeFileSync(orders.stockPath, String(cars));

  const shops = Array.from({ length: processes }, () => fork(new URL('./shop.ts', import.meta.url)));
  const visits: Visit[] = [];
  let ready = 0;
  let openedAt = 0;
  let timeMs = 0;
  await new Promise((resolve, reject) => {
    const onReport = (report: Report) => {
      if ('error' in report) reject(new Error(report.error));
      else if ('warning' in report) onWarning(report.warning);
      else if ('visits' in report) {
        if (report.visits.length === 0) return;
        timeMs = performance.now() - openedAt;
        onProgress(visits.push(...report.visits));
      } else if (++ready === processes) {
        openedAt = performance.now();
        for (const shop of shops) shop.send('open');
      }
    };
    const closed = shops.map(async (shop) => {
      shop.on('message', onReport).send(orders);
      const [code, signal] = await once(shop, 'close');
      if (code !== 0) throw new Error(`A shop ended with ${code ?? signal}`);
    });
    Promise.all(closed).then(resolve, reject);
  }).finally(() => {
    for (const shop of shops) shop.kill();
  });

  const count = (outcome: Visit['outcome']) => visits.filter((visit) => visit.outcome === outcome).length;
  const sold = count('sold');
  return {
    sold,
    oversold: Math.max(sold - cars, 0),
    wronglyRefused: count('failed') + Math.min(count('sold out'), Math.max(cars - sold, 0)),
    timeMs,
    waitsMs: visits.map(({ waitedMs }) => waitedMs).sort((a, b) => a - b),
  };
}
