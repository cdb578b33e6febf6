import {
  COORDINATOR,
  type Fault,
  type History,
  type HoldRecord,
  type Span,
  threadOf,
} from '../history.js';
import { LONGEST_UNRECORDED_GAP, workerOf } from '../settings.js';
import {
  describeHold,
  groupBy,
  processOf,
  sharedTime,
  time,
  timeWithin,
  type Violation,
} from './findings.js';

// Renewals come every third of a lease, so they can bear to be held up for less than this share.
const BEARABLE_DELAY = 1 / 3;
// After a change of primary, a client may need this long to find the new one.
const REDISCOVERY = 2_000;

/** Tells which holds the watchdog had to keep: those with nothing but a blocked loop against them. */
export class WatchdogDuty {
  private readonly stalls: Map<string, Span[]>;
  private readonly blocks: Map<string, Span[]>;

  constructor(private readonly history: History) {
    this.stalls = groupBy(history.stalls, ({ process }) => process);
    this.blocks = groupBy(history.blocks, ({ process }) => process);
  }

  /** The times for which its process blocked the loop on purpose, once it had begun. */
  blocksOf(hold: HoldRecord): Span[] {
    const end = hold.lostAt ?? hold.until;
    return (this.blocks.get(processOf(hold)) ?? []).filter(
      ({ from }) => from >= hold.from && from < end,
    );
  }

  covers(hold: HoldRecord): boolean {
    const { isFixed, maxHold, maxStall = Infinity, requestedAt, lease } = hold;
    if (isFixed || maxHold !== undefined) return false;
    const life = { from: hold.groupRequestedAt ?? requestedAt, until: hold.lostAt ?? hold.until };
    const process = processOf(hold);
    const blocks = this.blocksOf(hold);
    const stalls = this.stallsIn(life, process);
    const isTooLong = ({ from, until }: Span): boolean =>
      until - from + LONGEST_UNRECORDED_GAP > maxStall;
    // With no worker thread to stand in, a block delays renewals like any other stall.
    if (maxStall > 0 && [...blocks, ...stalls].some(isTooLong)) return false;
    const borne = maxStall > 0 ? blocks : [];
    const delays = [
      ...stalls.map((stall) => sharedTime(stall, life) - timeWithin(borne, stall)),
      timeWithin(maxStall > 0 ? [] : blocks, life),
      timeWithin(this.stallsIn(life, COORDINATOR), life),
      ...borne.map((block) => timeWithin(this.stallsIn(block, threadOf(process)), block)),
    ];
    return (
      delays.reduce((sum, delay) => sum + delay) < lease * BEARABLE_DELAY &&
      !this.history.faults.some((fault) => this.mayTake(fault, hold, life))
    );
  }

  private stallsIn(span: Span, process: string): Span[] {
    return (this.stalls.get(process) ?? []).filter((stall) => sharedTime(stall, span) > 0);
  }

  private mayTake(fault: Fault, hold: HoldRecord, life: Span): boolean {
    const { kind, worker, crash } = fault;
    if (kind === 'block' || kind === 'flush-scripts') return false;
    if (kind === 'lose-voter' && hold.name !== 'red') return false;
    if (worker !== undefined && worker !== workerOf(hold.id)) return false;
    // Unless replicas are required, one that is slow or gone must not cost a hold that stands.
    const from = crash && this.history.settings.replicas !== 'one' ? crash.from : fault.from;
    const movesKeys = worker === undefined && kind !== 'clock-step' && kind !== 'lose-voter';
    return from <= life.until && fault.until + (movesKeys ? REDISCOVERY : 0) >= life.from;
  }
}

export function* checkWatchdog({ holds }: History, duty: WatchdogDuty): Generator<Violation> {
  for (const hold of holds) {
    if (hold.lostAt === undefined || !duty.covers(hold)) continue;
    const block = duty.blocksOf(hold).at(-1);
    const cause = block ? `a block from ${time(block.from)} to ${time(block.until)}` : 'nothing';
    const detail = `${hold.name}: ${describeHold(hold)}, ${hold.way}, was lost to ${cause}`;
    yield { check: 'watchdog', detail };
  }
}
