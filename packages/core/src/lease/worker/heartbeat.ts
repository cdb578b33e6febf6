import type { Clock } from '@leasehold/watchdog';
import type { SharedClock } from '../../redis/driver.js';
import { SharedStamp } from './shared-stamp.js';

// Cells 0 and 1 hold the timestamp. A lead is how far one of the main thread's clocks is ahead of
// the shared clock.
const IS_BEATING = 2;
const LEAD = 3;
const LEASE_LEAD = 4;
const SIZE = 5 * BigInt64Array.BYTES_PER_ELEMENT;

/** With no beat for this long, the main thread is taken to be blocked. */
export function stallThreshold(watchdogTimeout: number): number {
  return Math.min(watchdogTimeout / 6, 500);
}

export function beatInterval(watchdogTimeout: number): number {
  return Math.min(stallThreshold(watchdogTimeout) / 3, 50);
}

/** Shows the worker when a client's event loop last ran, and what its clocks read. */
export class Heartbeat {
  private readonly cells: BigInt64Array;
  private readonly stamp: SharedStamp;

  constructor(
    private readonly shared: SharedClock,
    readonly buffer = new SharedArrayBuffer(SIZE),
  ) {
    this.cells = new BigInt64Array(buffer);
    this.stamp = new SharedStamp(shared, this.cells, 0);
  }

  /** It beats only while the client holds something, and for a moment after. */
  get isBeating(): boolean {
    return Atomics.load(this.cells, IS_BEATING) === 1n;
  }

  get age(): number {
    return this.stamp.age;
  }

  /** What the main thread's `now` would give. */
  now(): number {
    return this.shared.monotonic() + Number(Atomics.load(this.cells, LEAD));
  }

  /** What the main thread's `leaseNow` would give. */
  leaseNow(): number {
    return this.shared.monotonic() + Number(Atomics.load(this.cells, LEASE_LEAD));
  }

  beat(clock: Clock): void {
    const { cells } = this;
    const monotonic = this.shared.monotonic();
    Atomics.store(cells, LEAD, BigInt(Math.ceil(clock.now() - monotonic)));
    Atomics.store(cells, LEASE_LEAD, BigInt(Math.ceil(clock.leaseNow() - monotonic)));
    this.stamp.moment()();
    Atomics.store(cells, IS_BEATING, 1n);
  }

  stop(): void {
    Atomics.store(this.cells, IS_BEATING, 0n);
  }
}
