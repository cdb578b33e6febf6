import { canSplitClusters } from '@leasehold/testkit';
import type { ServerFaultKind, WorkerFaultKind } from './history.js';
import { Random } from './random.js';
import {
  BLOCKING,
  crewOf,
  primitivesOf,
  type Settings,
  type Topology,
  WATCHDOG_TIMEOUT,
  WORKER_FAULTS,
} from './settings.js';

export interface PlannedFault<Kind> {
  readonly kind: Kind;
  readonly at: number;
  /** How long a pause, a block, an outage, a silence, a replica's lag or a slot's migration lasts. */
  readonly length: number;
  /** Chooses what a fault aims at, or how far a clock steps. */
  readonly pick: number;
}

/** Lanes run side by side. In each, a fault starts at its time or when the one before has healed. */
export interface Schedule {
  readonly workers: PlannedFault<WorkerFaultKind>[][];
  readonly servers: PlannedFault<ServerFaultKind>[][];
}

const LASTING: readonly string[] = ['pause', 'block', 'outage', 'silence'];
const SERVER_FAULTS: Record<Topology, readonly ServerFaultKind[]> = {
  single: ['restart'],
  sharded: ['restart'],
  sentinel: ['restart', 'failover', 'lagging-failover', 'switchover', 'split-brain'],
  cluster: ['restart', 'failover', 'lagging-failover', 'switchover', 'move-slot', 'split-brain'],
};
// A stall takes seconds, and some of them must pass undisturbed.
const WORKER_GAPS = { workers: [500, 2_500], stallers: [1_000, 9_000] } as const;

function chosen<Kind extends string>({ faults }: Settings, kinds: readonly Kind[]): Kind[] {
  return kinds.filter((kind) => faults?.includes(kind) ?? true);
}

/** Each lane's faults, and its longest gap. */
function serverLanesOf(settings: Settings): [readonly ServerFaultKind[], number][] {
  const { topology } = settings;
  const canSplit = topology !== 'cluster' || canSplitClusters();
  const lanes: ReturnType<typeof serverLanesOf> = [
    [SERVER_FAULTS[topology].filter((kind) => canSplit || kind !== 'split-brain'), 8_000],
    [['flush-scripts'], 2_000],
  ];
  // Out of step with the first lane, so that some steps meet a loss of data and most do not.
  if (settings.clockSteps) lanes.push([['clock-step'], 19_000]);
  if (primitivesOf(settings).includes('red')) lanes.push([['lose-voter'], 6_000]);
  return lanes
    .map(([deck, gap]): (typeof lanes)[number] => [chosen(settings, deck), gap])
    .filter(([deck]) => deck.length > 0);
}

export function faultKindsOf(settings: Settings): (WorkerFaultKind | ServerFaultKind)[] {
  return [...chosen(settings, WORKER_FAULTS), ...serverLanesOf(settings).flatMap(([deck]) => deck)];
}

function planWorkers(
  settings: Settings,
  purpose: keyof typeof WORKER_GAPS,
  workers: number,
): Schedule['workers'] {
  const { seed, duration } = settings;
  const deck = chosen(settings, WORKER_FAULTS);
  if (workers === 0 || deck.length === 0) return [];
  const random = new Random(seed, purpose);
  const [shortestGap, longestGap] = WORKER_GAPS[purpose];
  // All workers draw from one shuffled list of faults, so that even a short run meets every kind.
  const kinds = random.deal(deck);
  const lanes = Array.from({ length: workers }, () => ({
    freeAt: 0,
    faults: [] as PlannedFault<WorkerFaultKind>[],
  }));
  for (;;) {
    const kind = kinds.next().value;
    // The first worker is never killed, so that whatever it leaks is still there at the end.
    const lane = lanes
      .slice(kind === 'kill' ? 1 : 0)
      .reduce((first, other) => (other.freeAt < first.freeAt ? other : first));
    const at = lane.freeAt + random.between(shortestGap, longestGap);
    if (lane.freeAt >= duration) return lanes.map(({ faults }) => faults);
    const length = LASTING.includes(kind) ? random.between(100, 1.7 * WATCHDOG_TIMEOUT) : 0;
    if (at < duration) lane.faults.push({ kind, at, length, pick: 0 });
    lane.freeAt = at + length;
  }
}

function planServers(
  { seed, duration }: Settings,
  deck: readonly ServerFaultKind[],
  longestGap: number,
): PlannedFault<ServerFaultKind>[] {
  const random = new Random(seed, deck.join());
  const kinds = random.deal(deck);
  const gap = Math.min(duration / (deck.length + 1), longestGap);
  return Array.from({ length: Math.round(duration / gap) - 1 }, (_, index) => ({
    kind: kinds.next().value,
    at: random.between((index + 0.6) * gap, (index + 1.2) * gap),
    length: random.between(200, 700),
    pick: random.between(0, 9_999),
  }));
}

/** The same settings always give the same schedule. */
export function plan(settings: Settings): Schedule {
  const stallers = crewOf(settings).filter((own) =>
    own.every((each) => BLOCKING.includes(each)),
  ).length;
  return {
    workers: [
      ...planWorkers(settings, 'workers', crewOf(settings).length - stallers),
      ...planWorkers(settings, 'stallers', stallers),
    ],
    servers: serverLanesOf(settings).map(([deck, gap]) => planServers(settings, deck, gap)),
  };
}
