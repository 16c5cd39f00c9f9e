import type { Recorded } from './records.ts';
import { type Comparison, ratioOf, type Score } from './results.ts';
import { scored, times } from './tables.ts';

// Mid-tones, since an image cannot know whether the page behind it is light or dark.
const TEXT = '#727b87';
const OURS = '#2f81f7';
const THEIRS = '#9aa3ad';

const WIDTH = 800;
const TOP = 66;
const ROW = 52;
const BARS_AT = 255;
const LONGEST_BAR = 240;

const CAPTIONS: Record<string, string> = {
  'spread throughput': '256 callers, each on its own name',
  'serial throughput': 'one caller, a new name each time',
  'hot throughput': '64 callers on one name',
  'hot with work throughput': 'the same, with a read and a write',
  'relay throughput': '4 processes taking turns',
  'sale time': '1,000 buyers at once; shorter is better',
};

function text(x: number, y: number, words: string, attributes = ''): string {
  return `<text x="${x}" y="${y}" ${attributes}>${words.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`;
}

function row(comparison: Comparison, index: number): string[] {
  const { workload, figure, unit, ours, peers } = comparison;
  const best = peers[0] as Score;
  const y = TOP + index * ROW;
  function bar(score: Score, top: number, colour: string, attributes: string): string[] {
    const width = Math.max(2, Math.round((LONGEST_BAR * score.value) / Math.max(ours.value, best.value)));
    return [
      `<rect x="${BARS_AT}" y="${top}" width="${width}" height="16" rx="2" fill="${colour}"/>`,
      text(BARS_AT + width + 6, top + 13, `${scored(score, unit)}  ${score.name}`, attributes),
    ];
  }
  const ratio = ratioOf(comparison);
  return [
    text(8, y + 13, workload, 'font-size="15" font-weight="600"'),
    text(8, y + 31, CAPTIONS[`${workload} ${figure}`] ?? '', 'font-size="12"'),
    ...bar(ours, y, OURS, `fill="${OURS}" font-weight="600"`),
    ...bar(best, y + 19, THEIRS, ''),
    text(
      WIDTH - 8,
      y + 23,
      times(ratio),
      `text-anchor="end" font-size="17" font-weight="600"${ratio >= 1 ? ` fill="${OURS}"` : ''}`,
    ),
  ];
}

/** The main figure of each Redis workload beside the best peer's, each pair on a scale of its own. */
export function drawChart({ comparisons, machine }: Recorded): string {
  const shown = comparisons.filter(
    ({ workload, figure, peers }) => `${workload} ${figure}` in CAPTIONS && peers.length > 0,
  );
  const height = TOP + shown.length * ROW;
  const title = 'Lock cycles on Redis: Lockstead on default settings, and the best peer at its best';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${TEXT}">`,
    `<title>${title}</title>`,
    text(8, 22, title, 'font-size="16" font-weight="600"'),
    text(8, 42, `${machine}. Each pair of bars has its own scale.`, 'font-size="12"'),
    ...shown.flatMap(row),
    '</svg>\n',
  ].join('\n');
}
