import type { Environment } from '../environment.js';
import type { Entry, ScenarioResult } from '../results.js';
import type { Summary } from '../statistics.js';
import { chosenEntries, failureLabel, number } from './format.js';

const MARGIN = 20;
const PANEL_WIDTH = 520;
const LABEL_WIDTH = 170;
const BAR_WIDTH = 210;
const ROW_HEIGHT = 20;
const DETAIL_HEIGHT = 14;
const HEADING_HEIGHT = 40;
const INK = '#1f2328';
const FAINT = '#59636e';
const COLOURS = { ours: '#0969da', peer: '#8c959f', baseline: '#d0d7de' };

interface Bar {
  readonly label: string;
  readonly role: Entry['role'];
  readonly value: Summary | undefined;
  readonly caption: string;
  /** The library's other figures, shown under the bar. */
  readonly detail: string;
}

function text(x: number, y: number, content: string, attributes = ''): string {
  const escaped = content.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${escaped}</text>`;
}

/** A bar for each library, or, where a library is compared with itself, for each such figure. */
function barsOf(result: ScenarioResult): { subtitle: string; bars: Bar[] } {
  const { rival, metrics } = result;
  const barOf = (entry: Entry, label: string, key: string): Bar => {
    const value = entry.figures?.[key];
    const lost = entry.figures?.lost?.median ? ', lost holds' : '';
    const caption = value ? number(value.median) + lost : failureLabel(entry);
    const details = metrics.flatMap(({ key: other, short }) => {
      const median = entry.figures?.[other]?.median;
      return short && median !== undefined ? short.replace('#', number(median)) : [];
    });
    return { label, role: entry.role, value, caption, detail: details.join(' · ') };
  };
  const entries = chosenEntries(result);
  const better = `${metrics[0].higherIsBetter ? 'higher' : 'lower'} is better`;
  if (typeof rival === 'object' && 'metric' in rival) {
    const shown = metrics.slice(0, metrics.findIndex(({ key }) => key === rival.metric) + 1);
    const bars = entries.flatMap((it) => shown.map(({ label, key }) => barOf(it, label, key)));
    return { subtitle: `leasehold; ${better}`, bars: bars.reverse() };
  }
  return {
    subtitle: `${metrics[0].label}; ${better}`,
    bars: entries.map((entry) => barOf(entry, entry.library, metrics[0].key)),
  };
}

/** What no bar shows: each figure that a library has beside another of its own, and the delay. */
function footnotesOf({ verdicts, metrics, roundTripMs }: ScenarioResult): string[] {
  const labelOf = (wanted: string): string =>
    metrics.find(({ key }) => key === wanted)?.label ?? wanted;
  const ratios = verdicts.flatMap(({ metric, against, value }) =>
    value && typeof against === 'object' && 'metric' in against
      ? `${labelOf(metric)} over ${labelOf(against.metric)}: ${number(value.median)}×`
      : [],
  );
  return roundTripMs ? [...ratios, `Round trip ${number(roundTripMs)} ms`] : ratios;
}

function panelOf(result: ScenarioResult): { height: number; shapes: string[] } {
  const { subtitle, bars } = barsOf(result);
  const longest = Math.max(...bars.map(({ value }) => value?.high || 0)) || 1;
  const lengthOf = (value = 0): number => Math.round((BAR_WIDTH * (value || 0)) / longest);
  const rowHeight = ROW_HEIGHT + (bars.some(({ detail }) => detail) ? DETAIL_HEIGHT : 0);
  const small = `font-size="10" fill="${FAINT}"`;
  const bottom = HEADING_HEIGHT + bars.length * rowHeight;
  const footnotes = footnotesOf(result).map((line, row) =>
    text(0, bottom + 10 + row * DETAIL_HEIGHT, line, small),
  );
  const shapes = bars.flatMap(({ label, role, value, caption, detail }, row) => {
    const y = HEADING_HEIGHT + row * rowHeight;
    const [low, high] = [LABEL_WIDTH + lengthOf(value?.low), LABEL_WIDTH + lengthOf(value?.high)];
    const width = value ? Math.max(1, lengthOf(value.median)) : 0;
    return [
      text(LABEL_WIDTH - 8, y + 11, label, 'text-anchor="end"'),
      `<rect x="${LABEL_WIDTH}" y="${y}" width="${width}" height="14" fill="${COLOURS[role]}"/>`,
      `<path d="M${low} ${y + 7}H${high}" stroke="${INK}"/>`,
      text(high + 6, y + 11, caption),
      ...(detail ? [text(LABEL_WIDTH, y + 26, detail, small)] : []),
    ];
  });
  return {
    height: bottom + footnotes.length * DETAIL_HEIGHT + MARGIN,
    shapes: [
      text(0, 14, result.title, 'font-weight="bold"'),
      text(0, 30, subtitle, `fill="${FAINT}"`),
      ...shapes,
      ...footnotes,
    ],
  };
}

/** An SVG with a panel of bars for each scenario, in two columns. */
export function drawChart(results: readonly ScenarioResult[], environment: Environment): string {
  const { hardware, node, redis, roundTripMs } = environment;
  const setting = `${hardware}; Node.js ${node}; ${redis}; round trip ${number(roundTripMs)} ms`;
  const shapes = [
    text(MARGIN, 32, 'Redis locks for Node.js', 'font-size="18" font-weight="bold"'),
    text(MARGIN, 52, setting, `fill="${FAINT}"`),
    text(
      MARGIN,
      68,
      'Bars are medians over rounds; lines span the quartiles. Commands and scripts are for each grant.',
      `fill="${FAINT}"`,
    ),
  ];
  const panels = results.map(panelOf);
  let y = 88;
  while (panels.length > 0) {
    const row = panels.splice(0, 2);
    for (const [column, panel] of row.entries()) {
      const x = MARGIN + column * (PANEL_WIDTH + MARGIN);
      shapes.push(`<g transform="translate(${x} ${y})">`, ...panel.shapes, '</g>');
    }
    y += Math.max(...row.map(({ height }) => height));
  }
  const width = 2 * PANEL_WIDTH + 3 * MARGIN;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${y}" viewBox="0 0 ${width} ${y}"`,
    `  font-family="Helvetica, Arial, 'DejaVu Sans', sans-serif" font-size="12" fill="${INK}" role="img">`,
    '<title>Benchmark results</title>',
    `<rect width="${width}" height="${y}" fill="#fff"/>`,
    ...shapes,
    '</svg>\n',
  ].join('\n');
}
