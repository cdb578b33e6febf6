import type { Verdict } from './checker/check.js';
import { overwrites } from './checker/fencing.js';
import { CHECKS, groupBy } from './checker/findings.js';
import type { History } from './history.js';
import { namesOf, primitivesOf, type Settings } from './settings.js';

const MOST_EXAMPLES = 5;
const COLUMNS = ['primitive', 'calls', 'holds', 'lost', 'writes', 'fenced off', 'overwritten'];

/** The command that repeats a run's schedule. */
export function commandFor(settings: Settings): string {
  const { topology, primitive, duration, calm, workers, seed, replicas, faults } = settings;
  return (
    `npm run chaos -- --topology ${topology} --driver ${settings.driver} --primitive ${primitive} ` +
    `--duration ${duration / 1_000} --calm ${calm / 1_000} --workers ${workers} --seed ${seed}` +
    (replicas === 'auto' ? '' : ` --replicas ${replicas}`) +
    (faults ? ` --faults ${faults.join(' ')}` : '') +
    (settings.clockSteps ? '' : ' --no-clock-steps')
  );
}

function tally(words: string[]): string {
  const groups = [...groupBy(words.toSorted(), (word) => word)];
  return groups.map(([word, all]) => `${all.length} ${word}`).join(', ') || 'none';
}

function examples(details: string[]): string[] {
  const more = details.length - MOST_EXAMPLES;
  return [...details.slice(0, MOST_EXAMPLES), ...(more > 0 ? [`and ${more} more`] : [])].map(
    (detail) => `        ${detail}`,
  );
}

function table(history: History): string[] {
  const overwritten = overwrites(history);
  const rows = primitivesOf(history.settings).map((primitive) => {
    const names = namesOf(primitive);
    const isOurs = ({ name }: { name: string }): boolean => names.includes(name);
    const holds = history.holds.filter(isOurs);
    const writes = history.writes.filter(isOurs);
    const counted = [
      history.calls.filter((call) => call.primitive === primitive),
      holds,
      holds.filter(({ signalled }) => signalled !== undefined),
      writes.filter(({ accepted }) => accepted),
      writes.filter(({ accepted }) => !accepted),
      overwritten.filter(isOurs),
    ];
    return [primitive, ...counted.map(({ length }) => String(length))];
  });
  return [COLUMNS, ...rows].map((cells) =>
    cells.map((cell, column) => (column === 0 ? cell.padEnd(10) : cell.padStart(12))).join(''),
  );
}

export function summarize(history: History, verdict: Verdict): string {
  const { violations, overlapsByRedis, seen } = verdict;
  const checks = Object.entries(CHECKS).flatMap(([name, promise]) => {
    const details = violations.filter(({ check }) => check === name).map(({ detail }) => detail);
    return [`${details.length > 0 ? 'FAILED' : 'ok    '}  ${promise}`, ...examples(details)];
  });
  return [
    `Faults: ${tally(history.faults.map(({ kind }) => kind))}`,
    `Calls: ${tally(history.calls.map(({ outcome }) => outcome.replace(/:.*/s, '')))}`,
    `Blocks in hand-overs: ${tally(history.blocks.flatMap(({ step }) => step ?? []))}`,
    `Seen: ${Object.entries(seen)
      .map(([what, count]) => `${count} ${what}`)
      .join(', ')}`,
    '',
    ...table(history),
    '',
    `Overlaps where Redis itself lost the lock: ${overlapsByRedis.length}`,
    ...examples(overlapsByRedis),
    '',
    ...checks,
    '',
    `Violations: ${violations.length}. Seed: ${history.settings.seed}.`,
  ].join('\n');
}
