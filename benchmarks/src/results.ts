import type { Contender } from './contender.js';
import type { Library } from './libraries.js';
import type { Metric, Reference, Sample, Scenario, Target } from './scenarios/scenario.js';
import { median, pairedRatio, summarize, type Summary } from './statistics.js';

/** What one library measured in one setting. */
export interface Entry {
  readonly library: string;
  readonly role: Library['role'];
  readonly autoPipelining: boolean;
  /** Whether this is the library's better setting, which tables and ratios use. */
  readonly chosen: boolean;
  readonly failure?: Contender['failure'];
  readonly notes: Record<string, number>;
  readonly samples: readonly Sample[];
  /** Absent after a failure. */
  readonly figures?: Record<string, Summary>;
  /** Its first metric over that of the scenario's rival. */
  readonly ratio?: Summary;
}

export interface Verdict extends Target {
  readonly library: string;
  /** The library that `against` turned out to mean. */
  readonly comparedWith?: string;
  /** The figure, or the ratio if there is a reference. */
  readonly value?: Summary;
  /** Absent without a bound, or without a value. */
  readonly holds?: boolean;
}

export interface ScenarioResult {
  readonly id: string;
  readonly title: string;
  readonly metrics: Scenario['metrics'];
  readonly rival: Reference;
  /** The library that `rival` turned out to mean. */
  readonly comparedWith?: string;
  /** The median time of a PING through the delay, in a far scenario. */
  readonly roundTripMs?: number;
  readonly entries: readonly Entry[];
  readonly verdicts: readonly Verdict[];
}

const valuesOf = ({ samples }: Contender, key: string): number[] =>
  samples.map((sample) => sample[key] ?? NaN);

function bestOf(contenders: Contender[], { key, higherIsBetter }: Metric): Contender | undefined {
  const cost = (it: Contender): number => median(valuesOf(it, key)) * (higherIsBetter ? -1 : 1);
  return contenders.toSorted((a, b) => cost(a) - cost(b))[0];
}

/** A library's better setting. One that broke exclusion stands for the library regardless. */
function chooseSetting(settings: Contender[], metric: Metric): Contender {
  const finished = settings.filter((it) => it.isRunning);
  return (settings.find((it) => it.failure?.kind === 'broken') ??
    bestOf(finished, metric) ??
    settings.find((it) => !it.failure && it.samples.length > 0) ??
    settings.find((it) => it.failure)) as Contender;
}

function meets(value: number, [relation, limit]: NonNullable<Target['bound']>): boolean {
  return { '≥': value >= limit, '≤': value <= limit, '<': value < limit }[relation];
}

/** Turns rounds into medians, ratios and verdicts. */
export function judge(scenario: Scenario, contenders: Contender[]): ScenarioResult {
  const { id, title, metrics, rival = 'best peer' } = scenario;
  const [ranking] = metrics;
  const chosen = [...new Set(contenders.map((it) => it.library))].map((library) =>
    chooseSetting(
      contenders.filter((it) => it.library === library),
      ranking,
    ),
  );
  const comparable = chosen.filter(
    (it) => !it.failure && it.samples.every((sample) => scenario.qualifies?.(sample) ?? true),
  );

  function find(reference: Reference | undefined): Contender | undefined {
    if (typeof reference === 'string') {
      const peers = comparable.filter(
        ({ library }) => library.role === 'peer' && (reference === 'best peer' || library.polls),
      );
      return bestOf(peers, ranking);
    }
    if (reference === undefined || 'metric' in reference) return undefined;
    const ids = 'bestOf' in reference ? reference.bestOf : [reference.library];
    return bestOf(
      comparable.filter(({ library }) => ids.includes(library.id)),
      ranking,
    );
  }

  function valueOf(contender: Contender, key: string, against?: Reference): Summary | undefined {
    if (contender.failure || contender.samples.length === 0) return undefined;
    const own = valuesOf(contender, key);
    if (against === undefined) return summarize(own);
    if (typeof against === 'object' && 'metric' in against) {
      return pairedRatio(own, valuesOf(contender, against.metric));
    }
    const other = find(against);
    return other && pairedRatio(own, valuesOf(other, key));
  }

  function entryOf(contender: Contender): Entry {
    const { library, autoPipelining, failure, samples } = contender;
    const figures = metrics.map(({ key }) => [key, summarize(valuesOf(contender, key))] as const);
    return {
      library: library.id,
      role: library.role,
      autoPipelining,
      chosen: chosen.includes(contender),
      failure,
      notes: Object.fromEntries(contender.notes),
      samples,
      figures: failure || samples.length === 0 ? undefined : Object.fromEntries(figures),
      ratio: valueOf(contender, ranking.key, rival),
    };
  }

  function verdictOf(contender: Contender, target: Target): Verdict {
    const { metric, against, bound } = target;
    const measured = valueOf(contender, metric, against);
    const value = Number.isNaN(measured?.median) ? undefined : measured;
    return {
      ...target,
      library: contender.library.id,
      comparedWith: find(against)?.library.id,
      value,
      holds: bound && (contender.failure ? false : value && meets(value.median, bound)),
    };
  }

  /** The scenario's own, and its figures beside those of another checkout's build. */
  function targetsOf({ library }: Contender): Target[] {
    const copy = chosen.find((it) => it.library.copyOf === library.id);
    const own = scenario.targets.filter(({ only = library.id }) => only === library.id);
    if (copy === undefined) return own;
    const against = { library: copy.library.id };
    const keys = new Set([ranking.key, ...scenario.targets.map(({ metric }) => metric)]);
    const figures = [...keys].map((metric): Target => ({ kind: 'figure', metric, against }));
    return [...own, ...figures];
  }

  return {
    id,
    title,
    metrics,
    rival,
    comparedWith: find(rival)?.library.id,
    entries: contenders.map(entryOf),
    verdicts: chosen
      .filter(({ library }) => library.role === 'ours' && library.copyOf === undefined)
      .flatMap((contender) => targetsOf(contender).map((target) => verdictOf(contender, target))),
  };
}

/** What makes a run fail: broken exclusion by anyone, or any failure of ours. Never a timing. */
export function faultsOf(results: readonly ScenarioResult[]): string[] {
  const faults = results.flatMap(({ id, entries }) =>
    entries.flatMap(({ library, role, failure }) =>
      failure && (failure.kind === 'broken' || role === 'ours')
        ? `${library} failed in ${id}: ${failure.message}`
        : [],
    ),
  );
  return [...new Set(faults)];
}
