import type { DeadlockStep, Hold } from '@leasehold/core';
import type { Clock } from '../clock.js';
import type { Alarm, Call, HoldRecord, Stall } from '../history.js';
import type { FromWorker } from '../messages.js';
import { LONGEST_UNRECORDED_GAP, TICK } from '../settings.js';
import { concerns, type Exchange } from './wire-tap.js';

/** What the recorder reads of a hold or a permit. */
export type Observable = Pick<Hold, 'isValid' | 'signal'>;

interface Watched {
  readonly hold: Observable;
  renewalFailedAt: number;
}

// A killed worker takes at most this much of its history with it.
const REPORT_INTERVAL = 100;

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
    private readonly process: string,
    private readonly now: Clock,
    private readonly send: (message: FromWorker) => void,
    /** Has what the worker thread has seen so far passed to `onAnswer`. */
    private readonly catchUp: () => void,
  ) {
    this.tickedAt = now();
  }

  begin(terms: Omit<Call, 'id' | 'process' | 'from' | 'until' | 'outcome'>): Call {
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

  /** Starts to read a hold. One that is invalid from the start gets an id but no record. */
  watch(
    hold: Observable,
    terms: Omit<HoldRecord, 'id' | 'from' | 'until' | 'confirmedAt'>,
  ): HoldRecord {
    const from = this.now();
    const record = {
      id: this.newId(),
      ...terms,
      from,
      until: from,
      confirmedAt: terms.requestedAt,
    };
    if (hold.isValid) this.watched.set(record, { hold, renewalFailedAt: -Infinity });
    return record;
  }

  /** Takes the last reading of a hold, just before its release. */
  unwatch(record: HoldRecord): void {
    if (this.read(record)) this.retire(record);
  }

  /** Stops the event loop under these holds. With `looks`, it reads them meanwhile, as busy code may. */
  block(records: HoldRecord[], length: number, looks: boolean): void {
    const from = this.now();
    const block = { from, until: from };
    for (const record of records) record.block = block;
    // A hold that was invalid from the start must stay out of the history.
    const holds = records.filter((record) => this.watched.has(record));
    const cell = new Int32Array(new SharedArrayBuffer(4));
    while (block.until < from + length) {
      // Unlike spinning, this leaves the processor to the others.
      Atomics.wait(cell, 0, 0, looks ? REPORT_INTERVAL / 2 : length);
      block.until = this.now();
      for (const record of records) this.read(record);
      this.send({ type: 'records', calls: [], holds, stalls: [], alarms: [] });
    }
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

  onAnswer(exchange: Exchange): void {
    const { sentAt } = exchange;
    for (const record of this.watched.keys()) {
      if (concerns(exchange, record.owner))
        record.confirmedAt = Math.max(record.confirmedAt, sentAt);
    }
  }

  onRenewalAnswered(exchange: Exchange): void {
    const { sentAt } = exchange;
    for (const [record, { renewalFailedAt }] of this.watched) {
      // An answer that came after the library had given up on it tells the holder nothing.
      if (!concerns(exchange, record.owner) || renewalFailedAt >= sentAt) continue;
      if (this.read(record)) record.renewedAt = sentAt;
    }
  }

  stop(): void {
    clearInterval(this.ticker);
    this.reportedAt = -Infinity;
    this.tick();
  }

  /** The clock is read first: a hold is never revived, so if it is valid now, it was then. */
  private read(record: HoldRecord): boolean {
    const hold = this.watched.get(record)?.hold;
    if (hold === undefined) return false;
    const before = this.now();
    if (hold.isValid) {
      this.catchUp();
      record.until = before;
      return true;
    }
    record.signalled = hold.signal.aborted;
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

  /** Only ever part of a tick, so that no call is reported without the stalls that delayed it. */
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
