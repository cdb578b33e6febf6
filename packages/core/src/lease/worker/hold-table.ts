import type { Clock, Cover } from '@leasehold/watchdog';
import type { SharedClock } from '../../redis/driver.js';
import type { HeldLease } from '../held-lease.js';
import type { Operation } from '../../redis/protocol/operation.js';
import type { SegmentMemory } from './messages.js';
import { Segment, sizeFor, type Slot } from './slot.js';

// Slots come in powers of two. The smallest has room for a name of about 100 characters.
const SMALLEST_SLOT_BITS = 9;
const SEGMENT_SIZE = 32 * 1024;

/** A slot as the watchdog sees it. It is reused, so that a hold allocates no object here. */
class SlotCover implements Cover {
  generation = 0;
  lease: HeldLease | undefined = undefined;

  constructor(
    private readonly table: HoldTable,
    readonly slot: Slot,
    private readonly spares: SlotCover[],
  ) {}

  get renewedAt(): number {
    const { slot, table } = this;
    if (!slot.isAdopted(this.generation)) return -Infinity;
    // Read our clock first, so that a pause between the two reads errs towards an older renewal.
    return table.clock.leaseNow() - slot.stamp.age;
  }

  get isGone(): boolean {
    return this.slot.isAdopted(this.generation) && this.slot.isGone;
  }

  end(): void {
    const { slot } = this;
    slot.empty();
    if (slot.isAdopted(this.generation)) (this.lease as HeldLease).isKnownToWorker = true;
    this.lease = undefined;
    this.table.size--;
    this.spares.push(this);
  }
}

/** The main thread's side of the shared memory in which a client's holds are. */
export class HoldTable {
  /** How many holds it has. */
  size = 0;
  readonly segments: SegmentMemory[] = [];
  /** The empty slots of each size. */
  private readonly spares: SlotCover[][] = [];

  constructor(
    readonly clock: Clock,
    private readonly sharedClock: SharedClock,
    private readonly onSegment: (memory: SegmentMemory) => void,
  ) {}

  add(lease: HeldLease, renewal: Operation<unknown>, maxStall: number): Cover {
    const { note = '' } = lease;
    // One id says all that the record of a call's permits needs, and there may be thousands.
    const owner = lease.primitive.kind === 'permit' ? lease.owner.slice(0, 32) : lease.owner;
    const sizeClass = 32 - Math.clz32((sizeFor(renewal, owner, note) - 1) >> SMALLEST_SLOT_BITS);
    const cover = this.spares[sizeClass]?.pop() ?? this.grow(sizeClass);
    cover.lease = lease;
    cover.generation = cover.slot.fill(renewal, owner, note, lease, maxStall);
    this.size++;
    return cover;
  }

  private grow(sizeClass: number): SlotCover {
    const slotSize = 2 ** (SMALLEST_SLOT_BITS + sizeClass);
    const memory = { buffer: new SharedArrayBuffer(Math.max(slotSize, SEGMENT_SIZE)), slotSize };
    const spares = (this.spares[sizeClass] ??= []);
    for (const slot of new Segment(memory, this.sharedClock).slots()) {
      spares.push(new SlotCover(this, slot, spares));
    }
    this.segments.push(memory);
    this.onSegment(memory);
    return spares.pop() as SlotCover;
  }
}
