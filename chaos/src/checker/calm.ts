import { COORDINATOR, type Fault, type History, type Span, type Stall } from '../history.js';
import { WATCHDOG_TIMEOUT } from '../settings.js';
import { sharedTime } from './findings.js';
import { setBackIn } from './losses.js';

// A fault's effects outlast it: clients reconnect, and a grant that nobody heard of runs out.
const AFTERMATH = WATCHDOG_TIMEOUT + 500;
// Shorter gaps are ignored: a busy machine has them all the time, and the limits leave room for
// them.
const NOTABLE_STALL = 100;

/** Tells when nothing was amiss. Only then can the library be expected to make progress. */
export class Calm {
  private readonly faults: Fault[];
  private readonly stalls: Stall[];

  constructor({ faults, stalls }: History) {
    // To load a script again takes one round trip, and no check of progress is about RedLock.
    this.faults = faults.filter(({ kind }) => kind !== 'flush-scripts' && kind !== 'lose-voter');
    this.faults.sort((a, b) => a.from - b.from);
    this.stalls = stalls.filter(({ from, until }) => until - from > NOTABLE_STALL);
  }

  /** The parts of `span` in which no fault bore on the servers or on these workers. */
  partsOf(span: Span, workers: readonly number[]): Span[] {
    const parts: Span[] = [];
    let { from } = span;
    for (const fault of this.faults) {
      if (fault.from > span.until) break;
      if (fault.worker !== undefined && !workers.includes(fault.worker)) continue;
      if (fault.from > from) parts.push({ from, until: fault.from });
      // When Redis's clock is set back, every lease lasts that much longer.
      const step = Math.abs(fault.steps?.[0]?.size ?? 0);
      from = Math.max(from, fault.until + AFTERMATH + step);
    }
    return from <= span.until ? [...parts, { from, until: span.until }] : parts;
  }

  covers(span: Span, workers: readonly number[]): boolean {
    const [first] = this.partsOf(span, workers);
    return first?.from === span.from && first.until === span.until;
  }

  /** By how much Redis's clock was set back in `span`. */
  setBackIn(span: Span): number {
    return setBackIn(
      this.faults.flatMap(({ steps = [] }) => steps),
      span,
    );
  }

  /** For how long these processes, or the proxies between them and Redis, stood still in `span`. */
  delayIn(span: Span, processes: readonly string[]): number {
    return this.stalls
      .filter(({ process }) => process === COORDINATOR || processes.includes(process))
      .reduce((sum, stall) => sum + sharedTime(stall, span), 0);
  }
}
