import { writeFileSync } from 'node:fs';
import { Session } from 'node:inspector/promises';
import { basename } from 'node:path';

const session = new Session();
session.connect();

export async function start(): Promise<void> {
  await session.post('Profiler.enable');
  await session.post('Profiler.setSamplingInterval', { interval: 200 });
  await session.post('Profiler.start');
}

/** Writes the profile, and returns the functions with the most time of their own. */
export async function stop(file: string): Promise<string[]> {
  const { profile } = await session.post('Profiler.stop');
  writeFileSync(file, JSON.stringify(profile));
  const hits = new Map<string, number>();
  let total = 0;
  for (const { callFrame, hitCount = 0 } of profile.nodes) {
    const place = `${callFrame.functionName} ${callFrame.url && `${basename(callFrame.url)}:${callFrame.lineNumber + 1}`}`;
    hits.set(place, (hits.get(place) ?? 0) + hitCount);
    total += hitCount;
  }
  const top = [...hits].sort((a, b) => b[1] - a[1]).slice(0, 25);
  return top.map(([place, count]) => `${((100 * count) / total).toFixed(1).padStart(6)}%  ${place}`);
}
