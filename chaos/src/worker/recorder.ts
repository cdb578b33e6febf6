import type { DeadlockStep, Hold } from '@leasehold/core';
import { type Action, isFor } from '../actions.js';
import type { Clock } from '../clock.js';
import type { Alarm, Answer, Call, HandOverStep, HoldRecord, Stall, Way } from '../history.js';
import type { FromWorker } from '../messages.js';
import { LONGEST_UNRECORDED_GAP, RESPONSE_TIMEOUT, TICK } from '../settings.js';
import { outcomeOf } from './outcomes.js';
import type { Exchange } from './wire-tap.js';

/** What the recorder reads of a hold or a permit. */
export type Observable = Pick<Hold, 'isValid' | 'signal'>;

interface Watched {
  readonly hold: Observable;
  /** For a hold that no single answer confirms. */
  readonly confirmedAt?: () => number;
  renewalFailedAt: number;
}

interface BlockTerms {
  readonly looks: boolean;
  readonly step?: HandOverStep;
  readonly by?: readonly HoldRecord[];
}

// A killed worker takes at most this much of its history with it.
const REPORT_INTERVAL = 100;

type CallTerms = Omit<Call, 'id' | 'process' | 'from' | 'until' | 'outcome'>;

/** Keeps a worker's part of the history, and reports it to the coordinator. */
export class Recorder {
  private readonly calls = new Set<Call>();
  private readonly watched = new Map<HoldRecord, Watched>();
  private endedHolds: HoldRecord[] = [];
  private stalls: Stall[] = [];
  private alarms: Alarm[] = [];
  private count = 0;
  private tickedAt: number;
  private reportedAt = 0;
  private readonly ticker = setInterval(() => this.tick(), TICK);

  constructor(
    readonly process: string,
    readonly now: Clock,
    private readonly send: (message: FromWorker) => void,
    /** Passes what the worker thread has seen so far to `onAnswer`. */
    private readonly catchUp: () => void,
  ) {
    this.tickedAt = now();
  }

  begin(terms: CallTerms): Call {
    const { process } = this;
    const from = this.now();
    const call = { id: this.newId(), process, ...terms, from, until: from, outcome: 'pending' };
    this.calls.add(call);
    return call;
  }

  end(call: Call, outcome: string): void {
    call.until = this.now();
    call.outcome = outcome;
  }

  /** Makes one call, and gives its record once it has settled either way. */
  async call(terms: CallTerms, make: () => Promise<Call['result'] | void>): Promise<Call> {
    const call = this.begin(terms);
    try {
      call.result = (await make()) ?? undefined;
      this.end(call, 'ok');
    } catch (error) {
      this.end(call, outcomeOf(error));
    }
    return call;
  }

  note(answer: Answer): void {
    this.send({ type: 'said', answer });
  }

  /** Reports now rather than soon. */
  flush(): void {
    this.reportedAt = -Infinity;
    this.tick();
  }

  /** Starts to read a hold. One that is invalid from the start gets an id but no record. */
  watch(
    hold: Observable,
    terms: Omit<HoldRecord, 'id' | 'from' | 'until'>,
    confirmedAt?: () => number,
  ): HoldRecord {
    const from = this.now();
    const record = { id: this.newId(), ...terms, from, until: from };
    const { name, way, lease, term = lease, isFixed } = terms;
    if (!isFixed && (term < lease || from - terms.confirmedAt > lease / 2)) {
      const start = { process: this.process, from: terms.confirmedAt, until: from };
      this.note({ kind: 'short-start', ...start, name, way, lease, term });
    }
    if (hold.isValid) this.watched.set(record, { hold, confirmedAt, renewalFailedAt: -Infinity });
    return record;
  }

  /** Takes the last reading of a hold, just before its release. */
  unwatch(record: HoldRecord): void {
    if (this.read(record)) this.retire(record);
  }

  /**
   * Stops the event loop. With `looks`, it reads the holds meanwhile, as busy code may. `by` are
   * those whose own task is doing it.
   */
  block(length: number, { looks, step, by = [] }: BlockTerms): void {
    const { process } = this;
    const from = this.now();
    const end = from + length;
    this.send({ type: 'blocking', block: { process, from, until: end, step } });
    const block = { from, until: from };
    for (const record of by) record.block = block;
    const holds = [...this.watched.keys()];
    const cell = new Int32Array(new SharedArrayBuffer(4));
    while (block.until < end) {
      // Unlike spinning, this leaves the processor to the others.
      Atomics.wait(cell, 0, 0, Math.min(end - block.until, looks ? REPORT_INTERVAL / 2 : length));
      block.until = this.now();
      for (const record of holds) this.read(record);
      this.send({ type: 'records', calls: [], holds, stalls: [], alarms: [] });
    }
  }

  isHolding(way: Way): boolean {
    return [...this.watched.keys()].some((record) => record.way === way);
  }

  onStall(stall: Stall): void {
    this.stalls.push(stall);
  }

  onDeadlock(steps: readonly DeadlockStep[]): void {
    const cycle = steps.map(({ name, owner, waitsFor }) => ({ name, owner, waitsFor }));
    this.alarms.push({ at: this.now(), process: this.process, cycle });
  }

  onRenewalFailed(owner: string): void {
    for (const [record, watched] of this.watched) {
      if (record.owner === owner) watched.renewalFailedAt = this.now();
    }
  }

  onAnswer({ sentAt, actions }: Exchange): void {
    for (const record of this.watched.keys()) {
      // A swap keeps the lock in this process, for whichever of its successors has it by now.
      const confirms = (action: Action): boolean =>
        isFor(action, record.owner) ||
        (action.name === 'swap' && action.key === record.name && record.way === 'relayed');
      if (sentAt < record.confirmedAt || !actions.some(confirms)) continue;
      record.confirmedAt = sentAt;
      (record.confirmations ??= []).push({ from: sentAt, until: this.now() });
      record.term = undefined;
    }
  }

  onRenewalAnswered({ sentAt, actions }: Exchange): void {
    for (const [record, { renewalFailedAt }] of this.watched) {
      const renewal = actions.find((action) => isFor(action, record.owner));
      // The library may have closed the link of a renewal that it has given up on.
      if (renewal === undefined || renewalFailedAt >= sentAt) continue;
      // No event says that it gave up on a swap, so only one counts that cannot have timed out.
      const age = this.now() - (record.toldAt ?? record.requestedAt);
      if (renewal.name === 'swap' && age > RESPONSE_TIMEOUT / 2) continue;
      if (this.read(record)) record.renewedAt = sentAt;
    }
  }

  stop(): void {
    clearInterval(this.ticker);
    this.flush();
  }

  /** The clock is read first: a hold is never revived, so if it is valid now, it was then. */
  private read(record: HoldRecord): boolean {
    const { hold, confirmedAt } = this.watched.get(record) ?? {};
    if (hold === undefined) return false;
    const before = this.now();
    if (hold.isValid) {
      this.catchUp();
      if (confirmedAt) record.confirmedAt = confirmedAt();
      record.until = before;
      return true;
    }
    record.signalled = hold.signal.aborted;
    record.lostAt = this.now();
    this.retire(record);
    return false;
  }

  private retire(record: HoldRecord): void {
    this.watched.delete(record);
    this.endedHolds.push(record);
  }

  private tick(): void {
    const now = this.now();
    if (now - this.tickedAt > LONGEST_UNRECORDED_GAP) {
      this.stalls.push({ process: this.process, from: this.tickedAt, until: now });
    }
    this.tickedAt = now;
    for (const record of this.watched.keys()) this.read(record);
    if (now - this.reportedAt >= REPORT_INTERVAL) this.report(now);
  }

  /**
   * Runs only as part of a tick, so that no call is reported without the stalls that delayed it.
   */
  private report(now: number): void {
    const calls = [...this.calls];
    for (const call of calls) {
      if (call.outcome === 'pending') call.until = now;
      else this.calls.delete(call);
    }
    const holds = [...this.endedHolds, ...this.watched.keys()];
    this.send({ type: 'records', calls, holds, stalls: this.stalls, alarms: this.alarms });
    this.endedHolds = [];
    this.stalls = [];
    this.alarms = [];
    this.reportedAt = now;
  }

  private newId(): string {
    return `${this.process}#${++this.count}`;
  }
}
