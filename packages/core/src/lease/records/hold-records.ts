import { isTransient, type LeaseholdError } from '../../api/errors.js';
import type { HeldLease } from '../held-lease.js';
import type { Holder } from '../leased.js';
import { Keys } from '../../redis/protocol/keys.js';
import { type Argument, Operation } from '../../redis/protocol/operation.js';
import type { Transport } from '../../redis/transport/transport.js';
import type { AgeObserver } from '../../util/ageing.js';
import { BackgroundTimer } from '../../util/background-timer.js';
import { takeFrom } from '../../util/groups.js';
import { partsOfRecordId, shortIdOf } from './record-ids.js';
import { type Identity, recordsScript } from './script.js';

export const REFRESH_INTERVAL = 20_000;
// How long the records outlast the longest lease, as it stood at the last refresh.
export const RECORD_MARGIN = 2 * REFRESH_INTERVAL;
const RETRY_PAUSE = 1_000;
const ERASE_DELAY = 50;
export const HOLDS_PER_REQUEST = 250;

const threadOf = (owner: string): string => partsOfRecordId(owner)[1];

/** A request about a client's holds. Its key has no prefix, so that any client finds it. */
export function onHolds(action: string, clientId: string, args: Argument[]): Operation {
  const key = new Keys('', clientId, { checksSlots: true }).own('holds').toString();
  return new Operation(recordsScript, action, clientId, [key], args);
}

/** Answers 0 if the client had no records before. */
export function recordHolds(client: Identity, holders: Holder[], ttl: number): Operation {
  const details = holders.flatMap(({ owner, age, note = '' }) => [
    threadOf(owner),
    Math.round(age),
    note,
  ]);
  return onHolds('recordHolds', client.id, [client.connectionName, Math.ceil(ttl), ...details]);
}

function* inParts<T>(items: Set<T>): Iterable<T[]> {
  while (items.size > 0) yield takeFrom(items, HOLDS_PER_REQUEST);
}

/**
 * Records in Redis the start and the note of each long hold, and this client's host and pid. If
 * CLIENT LIST cannot show those two, they are also recorded while the client has only short holds.
 */
export class HoldRecords implements AgeObserver<HeldLease> {
  private readonly lasting = new Set<HeldLease>();
  private readonly unwritten = new Set<HeldLease>();
  private readonly ended = new Set<string>();
  /**
   * When the host and pid were last recorded for their own sake, as opposed to along with a hold.
   */
  private processKeptAt: number | undefined;
  private readonly client: Identity;
  private readonly writing: BackgroundTimer;
  private readonly refreshing: BackgroundTimer;

  constructor(
    private readonly transport: Transport,
    { id, connectionName }: Identity,
    /** Permits have records of their own, under what their ids say of the client. */
    private readonly sort: 'locks' | 'permits',
  ) {
    this.client = { id: sort === 'permits' ? shortIdOf(id) : id, connectionName };
    const { clock } = transport.connection.timers;
    this.writing = new BackgroundTimer(clock, () => this.write());
    this.refreshing = new BackgroundTimer(clock, () => this.refresh());
  }

  onLasting(lease: HeldLease): void {
    if (!this.covers(lease)) return;
    this.lasting.add(lease);
    this.unwritten.add(lease);
    this.writing.within(0);
    this.refreshing.within(REFRESH_INTERVAL);
  }

  onEnded(lease: HeldLease): void {
    if (!this.covers(lease)) return;
    this.lasting.delete(lease);
    this.unwritten.delete(lease);
    if (this.lasting.size === 0) this.refreshing.cancel();
    // Keep the record: the lock stays taken until it expires, and someone may ask who has it.
    if (lease.ending?.reason === 'closed') return;
    this.ended.add(threadOf(lease.owner));
    this.writing.within(ERASE_DELAY);
  }

  onBusy(lease: HeldLease): void {
    if (!this.covers(lease)) return;
    const { isNamed, timers } = this.transport.connection;
    if (isNamed || timers.now() < (this.processKeptAt ?? -Infinity) + REFRESH_INTERVAL) return;
    this.record([], [], false);
  }

  close(): void {
    this.writing.close();
    this.refreshing.close();
    if (!this.transport.connection.isReady) return;
    this.write();
    if (this.processKeptAt !== undefined) this.erase([], false);
  }

  private covers({ primitive }: HeldLease): boolean {
    return (primitive.kind === 'permit') === (this.sort === 'permits');
  }

  private write(): void {
    for (const threads of inParts(this.ended))
      this.erase(threads, this.processKeptAt !== undefined);
    const hadRecords = this.lasting.size > this.unwritten.size;
    for (const leases of inParts(this.unwritten)) this.record(leases, leases, hadRecords);
  }

  private erase(threads: string[], keepsProcess: boolean): void {
    const { transport, client } = this;
    const erasing = onHolds('eraseHolds', client.id, [Number(keepsProcess), ...threads]);
    transport.cleanUp(erasing, threads.length > 0 ? transport.patience : 0);
  }

  private refresh(): void {
    this.record([], this.lasting, true);
    this.refreshing.within(REFRESH_INTERVAL);
  }

  private record(leases: HeldLease[], toOutlast: Iterable<HeldLease>, hadRecords: boolean): void {
    const { isNamed, timers } = this.transport.connection;
    const { clock } = timers;
    if (!isNamed) this.processKeptAt = clock.now();
    let deadline = clock.leaseNow();
    for (const lease of toOutlast) deadline = Math.max(deadline, lease.deadline);
    const holders = leases.map((lease) => lease.holderAt(clock.now()));
    const ttl = deadline - clock.leaseNow() + RECORD_MARGIN;
    this.transport.call(recordHolds(this.client, holders, ttl)).then(
      (wasThere) => wasThere === 0 && hadRecords && this.writeAgain(this.lasting),
      // A refusal is not reported: locks work without this.
      (error: LeaseholdError) => {
        if (!isTransient(error)) return;
        if (this.processKeptAt !== undefined) this.processKeptAt = -Infinity;
        this.writeAgain(leases.length > 0 ? leases : this.lasting);
      },
    );
  }

  private writeAgain(leases: Iterable<HeldLease>): void {
    for (const lease of leases) if (lease.watched) this.unwritten.add(lease);
    this.writing.within(RETRY_PAUSE);
  }
}
