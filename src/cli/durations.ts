const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const PART = /(\d+\.?\d*|\.\d+)(ms|s|m|h|d)/g;

/** Whole milliseconds from "90s", "1.5m" or "1h30m". A bare number is seconds. Undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  let ms = 0;
  const rest = (/^[\d.]+$/.test(text) ? `${text}s` : text).replace(PART, (_, amount, unit: keyof typeof UNIT_MS) => {
    ms += Number(amount) * UNIT_MS[unit];
    return '';
  });
  return text && !rest ? Math.round(ms) : undefined;
}

/** In the largest unit that fits, as `parseDuration` reads it. */
export function formatDuration(ms: number): string {
  const [unit, size] = Object.entries(UNIT_MS).findLast(([, size]) => ms >= size) ?? ['ms', 1];
  return `${Number((Math.max(ms, 0) / size).toFixed(size === 1 ? 0 : 1))}${unit}`;
}
