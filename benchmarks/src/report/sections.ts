import type { Environment } from '../environment.js';
import type { Entry, ScenarioResult, Verdict } from '../results.js';
import { HEADLINES } from '../scenarios/cycling.js';
import type { Reference } from '../scenarios/scenario.js';
import { chosenEntries, failureLabel, figure, NONE, number } from './format.js';

/** A part of the report, before it is laid out for a terminal or as Markdown. */
export interface Section {
  readonly title: string;
  readonly head: string[];
  readonly rows: string[][];
  readonly lines: string[];
}

function labelOf(result: ScenarioResult, key: string): string {
  return result.metrics.find((metric) => metric.key === key)?.label ?? key;
}

function nameOf(result: ScenarioResult, reference: Reference): string {
  if (typeof reference === 'string') return reference;
  if ('bestOf' in reference) return 'better rival';
  return 'library' in reference ? reference.library : labelOf(result, reference.metric);
}

function describeVerdict(result: ScenarioResult, verdict: Verdict): string {
  const { kind, library, metric, against, comparedWith, value, bound, holds } = verdict;
  const unit = against ? '×' : '';
  const over = against ? ` over ${comparedWith ?? nameOf(result, against)}` : '';
  const measured = `${library}, ${labelOf(result, metric)}${over}: ${figure(value, unit)}`;
  if (!bound) return measured;
  const missed = kind === 'must' ? 'MISSED' : 'missed';
  const outcome = holds === undefined ? 'not judged' : holds ? 'holds' : missed;
  const wanted = `${kind === 'must' ? 'must be' : 'aim'} ${bound[0]} ${number(bound[1])}${unit}`;
  return `${measured} (${wanted}): ${outcome}`;
}

function remarksOn(entry: Entry): string[] {
  const setting = `, auto-pipelining ${entry.autoPipelining ? 'on' : 'off'}`;
  const who = entry.library + (entry.role === 'ours' ? '' : setting);
  const notes = entry.chosen ? Object.entries(entry.notes) : [];
  return [
    ...(entry.failure ? [`${who}: ${failureLabel(entry)}: ${entry.failure.message}`] : []),
    ...notes.map(([what, count]) => `${who}: ${what}: ${number(count)}`),
  ];
}

export function scenarioSection(result: ScenarioResult): Section {
  const { title, id, metrics, entries, verdicts, roundTripMs } = result;
  const rowOf = (entry: Entry): string[] => [
    entry.library,
    entry.role === 'ours' ? NONE : entry.autoPipelining ? 'on' : 'off',
    ...metrics.map(({ key }) => (entry.figures ? figure(entry.figures[key]) : failureLabel(entry))),
    figure(entry.ratio, '×'),
  ];
  const ratio = `Ratio to ${result.comparedWith ?? nameOf(result, result.rival)}`;
  return {
    title: `${title} (${id})`,
    head: ['Library', 'Auto-pipelining', ...metrics.map(({ label }) => label), ratio],
    rows: chosenEntries(result).map(rowOf),
    lines: [
      ...(roundTripMs ? [`Round trip of a lone PING: ${number(roundTripMs)} ms`] : []),
      ...verdicts.map((verdict) => describeVerdict(result, verdict)),
      ...entries.flatMap(remarksOn),
    ],
  };
}

function mustReach(result: ScenarioResult, library: string): string {
  const musts = result.verdicts.filter((it) => it.kind === 'must' && it.library === library);
  const missed = musts.filter(({ holds }) => holds === false);
  if (missed.length > 0) {
    return `MISSED: ${[...new Set(missed.map((it) => labelOf(result, it.metric)))].join('; ')}`;
  }
  if (musts.length === 0) return NONE;
  return musts.every(({ holds }) => holds) ? 'holds' : 'not judged';
}

const formOf = ({ library }: Entry): string =>
  library === 'leasehold-withlock' ? 'withLock' : library;

export function summarySection(results: readonly ScenarioResult[]): Section {
  const rows = results.flatMap((result) => {
    const { key, label, higherIsBetter } = result.metrics[0];
    const { rival } = result;
    const isOwn = typeof rival === 'object' && 'metric' in rival;
    return chosenEntries(result)
      .filter(({ role }) => role === 'ours')
      .map((entry) => [
        entry.library === 'leasehold' ? result.id : `${result.id}, ${formOf(entry)}`,
        `${label} ${higherIsBetter ? '↑' : '↓'}`,
        entry.figures ? figure(entry.figures[key]) : failureLabel(entry),
        figure(entry.ratio, '×'),
        result.comparedWith ?? (isOwn ? nameOf(result, rival) : NONE),
        ...HEADLINES.map((metric) => number(entry.figures?.[metric.key]?.median ?? NaN)),
        mustReach(result, entry.library),
      ]);
  });
  return {
    title: 'Summary',
    head: [
      'Scenario',
      'Figure',
      'Leasehold',
      'Ratio',
      'To',
      ...HEADLINES.map(({ label }) => label),
      'Must reach',
    ],
    rows,
    lines: [
      'Medians over rounds, ± half the interquartile range. The arrow shows which is better.',
    ],
  };
}

export function environmentSection(environment: Environment): Section {
  const packages = Object.entries(environment.packages).map((entry) => entry.join(' '));
  return {
    title: 'Environment',
    head: [],
    rows: [],
    lines: [
      `Command: ${environment.command}`,
      `Date: ${environment.date}`,
      `Hardware: ${environment.hardware}`,
      `Node.js ${environment.node}; ${environment.redis}`,
      `Round trip: ${number(environment.roundTripMs)} ms`,
      `Packages: ${packages.join(', ')}`,
    ],
  };
}
