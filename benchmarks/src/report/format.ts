import type { Entry, ScenarioResult } from '../results.js';
import type { Summary } from '../statistics.js';

export const NONE = '–';

/** Three significant digits, but no rounding of a whole number. */
export function number(value: number): string {
  if (Number.isNaN(value)) return NONE;
  const digits = value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString('en-US', digits);
}

/** The median, with half the distance between the quartiles as a share of it. */
export function figure(summary: Summary | undefined, unit = ''): string {
  if (summary === undefined || Number.isNaN(summary.median)) return NONE;
  const spread = (50 * (summary.high - summary.low)) / summary.median;
  const shown = spread >= 0.5 && spread < Infinity ? ` ±${Math.round(spread)}%` : '';
  return number(summary.median) + unit + shown;
}

/** What stands in place of the figures of a library that has none. */
export function failureLabel({ failure }: Entry): string {
  return failure ? { hung: 'hung', error: 'error', broken: 'BROKEN' }[failure.kind] : NONE;
}

export function chosenEntries(result: ScenarioResult): Entry[] {
  return result.entries.filter((entry) => entry.chosen);
}
