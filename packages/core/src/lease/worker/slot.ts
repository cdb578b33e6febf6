// One hold in shared memory. The main thread writes the hold, and the worker what became of its
// renewals, so no cell is changed by both and neither ever waits for the other.
//
//   bytes 0-15   four integers: generation, the generation that the worker has adopted, gone, script
//   bytes 16-31  when the worker sent its latest successful renewal
//   bytes 32-63  four floats: maxStall, limit, renewAt, startedAt
//   then         UTF-16: the counts of keys and arguments, and each text after its length
//
// The generation is odd while the slot has a hold, and rises whenever it is filled or emptied. So
// a reader can tell a torn copy, and a late answer about one hold is never taken for the next's.
import type { SharedClock } from '../../redis/driver.js';
import type { Operation } from '../../redis/protocol/operation.js';
import type { SegmentMemory } from './messages.js';
import { SharedStamp } from './shared-stamp.js';

const [GENERATION, ADOPTED, IS_GONE, SCRIPT] = [0, 1, 2, 3];
const STAMP = 2;
const [MAX_STALL, LIMIT, RENEW_AT, STARTED_AT] = [4, 5, 6, 7];
const HEADER_SIZE = 64;
// A number takes two code units, since a text can be longer than 65,535.
const NUMBER_LENGTH = 2;
// Written in place of the owner's length, to save copying the owner twice.
const SAME_AS_FIRST_ARGUMENT = -1;

/** `limit` and `renewAt` are on the main thread's lease clock, and `startedAt` is by its `now`. */
export interface HoldTimes {
  readonly limit: number;
  readonly renewAt: number;
  readonly startedAt: number;
}

/** A hold as the worker reads it. */
export interface SharedHold extends HoldTimes {
  readonly maxStall: number;
  readonly script: number;
  readonly action: string;
  readonly keys: string[];
  readonly args: string[];
  /** Empty if the hold is not to be recorded in Redis. */
  readonly owner: string;
  readonly note: string;
}

const textOf = (value: { toString(): string }): string =>
  typeof value === 'string' ? value : value.toString();

/** The bytes that a slot needs for a hold. */
export function sizeFor(renewal: Operation<unknown>, owner: string, note: string): number {
  const { action, keys, args } = renewal;
  let length = (5 + keys.length + args.length) * NUMBER_LENGTH;
  for (const key of keys) length += textOf(key).length;
  for (const argument of args) length += textOf(argument).length;
  return HEADER_SIZE + 2 * (length + action.length + owner.length + note.length);
}

export function hasHolds({ buffer, slotSize }: SegmentMemory): boolean {
  const integers = new Int32Array(buffer);
  for (let at = 0; at < integers.length; at += slotSize / 4) {
    if (Atomics.load(integers, at + GENERATION) & 1) return true;
  }
  return false;
}

/** Views of one segment, which its slots share. */
export class Segment {
  readonly integers: Int32Array;
  readonly stamps: BigInt64Array;
  readonly floats: Float64Array;
  readonly units: Uint16Array;

  constructor(
    readonly memory: SegmentMemory,
    readonly clock: SharedClock,
  ) {
    const { buffer } = memory;
    this.integers = new Int32Array(buffer);
    this.stamps = new BigInt64Array(buffer);
    this.floats = new Float64Array(buffer);
    this.units = new Uint16Array(buffer);
  }

  slots(): Slot[] {
    const { buffer, slotSize } = this.memory;
    const length = buffer.byteLength / slotSize;
    return Array.from({ length }, (_, index) => new Slot(this, index * slotSize));
  }
}

export class Slot {
  readonly stamp: SharedStamp;
  /** Where it starts among the segment's integers. */
  private readonly at: number;

  constructor(
    private readonly segment: Segment,
    private readonly offset: number,
  ) {
    this.at = offset / 4;
    this.stamp = new SharedStamp(segment.clock, segment.stamps, offset / 8 + STAMP);
  }

  /** The generation of the slot's hold, or 0 if the slot is empty. */
  get generation(): number {
    const generation = Atomics.load(this.segment.integers, this.at + GENERATION);
    return generation & 1 ? generation : 0;
  }

  get isGone(): boolean {
    return Atomics.load(this.segment.integers, this.at + IS_GONE) === 1;
  }

  /** Whether `stamp` and `isGone` are about the hold of this generation. */
  isAdopted(generation: number): boolean {
    const { integers } = this.segment;
    const cell = this.at + ADOPTED;
    // Try a plain read first. It is much cheaper, and is enough for any hold that saw no stall.
    return integers[cell] === generation && Atomics.load(integers, cell) === generation;
  }

  /** On the main thread, for an empty slot. Returns the hold's generation. */
  fill(
    renewal: Operation<unknown>,
    owner: string,
    note: string,
    times: HoldTimes,
    maxStall: number,
  ): number {
    const { integers, floats, units } = this.segment;
    const { keys, args } = renewal;
    const first = this.offset / 8;
    integers[this.at + SCRIPT] = renewal.script.id;
    floats[first + MAX_STALL] = maxStall;
    floats[first + LIMIT] = times.limit;
    floats[first + RENEW_AT] = times.renewAt;
    floats[first + STARTED_AT] = times.startedAt;
    let next = writeNumber(units, (this.offset + HEADER_SIZE) / 2, keys.length);
    next = writeNumber(units, next, args.length);
    next = writeText(units, next, renewal.action);
    for (const key of keys) next = writeText(units, next, textOf(key));
    for (const argument of args) next = writeText(units, next, textOf(argument));
    // Most renewals start with the owner, and copying it is most of what a hold costs here.
    if (owner === args[0]) next = writeNumber(units, next, SAME_AS_FIRST_ARGUMENT);
    else next = writeText(units, next, owner);
    writeText(units, next, note);
    return (Atomics.add(integers, this.at + GENERATION, 1) + 1) | 0;
  }

  /** On the main thread, for a slot that has a hold. */
  empty(): void {
    Atomics.add(this.segment.integers, this.at + GENERATION, 1);
  }

  /** On the worker: takes on the hold of this generation, unless that has ended meanwhile. */
  adopt(generation: number): SharedHold | undefined {
    const { segment, at, offset } = this;
    const { integers, memory } = segment;
    // If an earlier worker adopted this same hold, keep its results.
    if (!this.isAdopted(generation)) {
      this.stamp.clear();
      Atomics.store(integers, at + IS_GONE, 0);
      Atomics.store(integers, at + ADOPTED, generation);
    }
    const copy = new Uint8Array(memory.buffer, offset, memory.slotSize).slice();
    // Unlike a load, an atomic add cannot be reordered to before the copy.
    const isWhole = Atomics.add(integers, at + GENERATION, 0) === generation;
    return isWhole ? decode(copy.buffer) : undefined;
  }

  /** On the worker, for the hold that it adopted last. */
  markGone(): void {
    Atomics.store(this.segment.integers, this.at + IS_GONE, 1);
  }
}

function writeNumber(units: Uint16Array, at: number, value: number): number {
  units[at] = value;
  units[at + 1] = value >> 16;
  return at + NUMBER_LENGTH;
}

function writeText(units: Uint16Array, at: number, text: string): number {
  const { length } = text;
  const start = writeNumber(units, at, length);
  for (let index = 0; index < length; index++) units[start + index] = text.charCodeAt(index);
  return start + length;
}

function decode(buffer: ArrayBuffer): SharedHold {
  const [floats, units] = [new Float64Array(buffer), new Uint16Array(buffer)];
  let at = HEADER_SIZE / 2;
  const number = (): number => (units[at++] as number) | ((units[at++] as number) << 16);
  const text = (length = number()): string => {
    let read = '';
    for (const unit of units.subarray(at, (at += length))) read += String.fromCharCode(unit);
    return read;
  };
  const [keyCount, argumentCount] = [number(), number()];
  const action = text();
  const keys = Array.from({ length: keyCount }, () => text());
  const args = Array.from({ length: argumentCount }, () => text());
  const ownerLength = number();
  return {
    script: new Int32Array(buffer)[SCRIPT] as number,
    maxStall: floats[MAX_STALL] as number,
    limit: floats[LIMIT] as number,
    renewAt: floats[RENEW_AT] as number,
    startedAt: floats[STARTED_AT] as number,
    action,
    keys,
    args,
    owner: ownerLength === SAME_AS_FIRST_ARGUMENT ? (args[0] as string) : text(ownerLength),
    note: text(),
  };
}
