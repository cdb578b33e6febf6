import type { AdapterSettings, Primitive } from '../adapters/adapter.js';
import type { Library } from '../libraries.js';
import type { RedisUnderTest } from '../redis-under-test.js';
import type { WorkerProcess } from '../worker-process.js';

/** One round's figures, by the keys of the scenario's metrics. */
export type Sample = Readonly<Record<string, number>>;

export interface Metric {
  readonly key: string;
  /** The heading of its column, with the unit. */
  readonly label: string;
  /** How the chart shows it under a bar, with `#` for the figure. */
  readonly short?: string;
  readonly higherIsBetter?: boolean;
}

/** What a figure is divided by: the same figure of another library, or another of its own. */
export type Reference =
  | 'best peer'
  | 'best polling peer'
  | { readonly library: string }
  | { readonly bestOf: readonly string[] }
  | { readonly metric: string };

export interface Target {
  /** A `figure` is only shown, and has no bound. */
  readonly kind: 'must' | 'aim' | 'figure';
  readonly metric: string;
  /** The one way of calling Leasehold that it is for, if it is not for all. */
  readonly only?: string;
  readonly against?: Reference;
  readonly bound?: readonly ['≥' | '≤' | '<', number];
}

/** How one of a library's processes differs from the others. */
export interface Variant extends Partial<AdapterSettings> {
  /** The path of another adapter. */
  readonly adapter?: string;
}

/** One library, in one setting, at work on a scenario. */
export interface Bench {
  readonly library: Library;
  readonly redis: RedisUnderTest;
  /** The milliseconds without progress after which the library counts as hung. */
  readonly timeout: number;
  /** The library's first `count` processes. They stay up from round to round. */
  workers(
    count: number,
    variants?: readonly (Variant | undefined)[],
  ): Promise<[WorkerProcess, ...WorkerProcess[]]>;
  /** Ends all processes but the first `count`. */
  keepWorkers(count: number): Promise<void>;
  /** Adds one to a count of oddities that is shown under the table. */
  note(what: string, count?: number): void;
}

/** The milliseconds between the libraries and a far Redis. */
export const FAR_DELAY = 2;

export interface Scenario {
  readonly id: string;
  readonly title: string;
  /** It runs only when it is asked for by name. */
  readonly optIn?: boolean;
  /** The name by which `--scenarios` asks for it together with others. */
  readonly group?: 'speed' | 'load' | 'commands' | 'top';
  /** Where it runs, if not on the run's own Redis as it is. */
  readonly site?: 'far' | 'cluster' | 'slow log' | 'replica';
  readonly primitive?: Primitive;
  readonly lease?: number;
  /** It measures Node's own work, so `--rtt` does not apply. */
  readonly ignoresRtt?: boolean;
  /** What its processes did before does not count in its figures, so it shares them. */
  readonly reusesWorkers?: boolean;
  /** The first ranks the libraries. */
  readonly metrics: readonly [Metric, ...Metric[]];
  readonly targets: readonly Target[];
  /** Whom the headline ratio is to. The default is the best peer. */
  readonly rival?: Reference;
  readonly rounds: number;
  /** A library's auto-pipelining setting is dropped if it loses each of this many first rounds. */
  readonly heats?: number;
  /** The milliseconds that a round lasts, on loopback. */
  readonly duration: number;
  /** How many round trips of `--rtt` are added to that. */
  readonly roundTrips?: number;
  /** One JVM can run it, with a blocking thread for each task. */
  readonly suitsJvm?: boolean;
  /** Whether a Node.js library takes part. By default all do. */
  admits?(library: Library): boolean;
  /** Whether a peer's round went well enough for it to be compared with. */
  qualifies?(sample: Sample): boolean;
  warmUp?(bench: Bench, duration: number): Promise<unknown>;
  /** For rounds too long to run twice: a score, higher being better, that picks the setting. */
  trial?(bench: Bench, duration: number): Promise<number>;
  round(bench: Bench, duration: number): Promise<Sample>;
}

/** A size after `--scale`. */
export function scaled(size: number, scale: number): number {
  return Math.max(1, Math.round(size * scale));
}

export const count = (size: number): string => size.toLocaleString('en-US');

export const startsServers = ({ site }: Scenario): boolean => site !== undefined && site !== 'far';

/** Another checkout's build takes part wherever the library that it copies does. */
export function takesPart(library: Library, scenario: Scenario): boolean {
  if (library.isJava) return scenario.suitsJvm ?? false;
  return scenario.admits?.({ ...library, id: library.copyOf ?? library.id }) ?? true;
}

export const onlyLeasehold = ({ id }: Library): boolean => id === 'leasehold';

/** For what another checkout's build may lack, such as an option or a command. */
export const onlyThisBuild = (library: Library): boolean =>
  onlyLeasehold(library) && !library.copyOf;
