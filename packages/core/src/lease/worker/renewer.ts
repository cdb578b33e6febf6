import { LeaseholdError } from '../../api/errors.js';
import type { Runtime, SharedClock } from '../../redis/driver.js';
import { meansGone, stillHeld } from '../leased.js';
import {
  HOLDS_PER_REQUEST,
  RECORD_MARGIN,
  recordHolds,
  REFRESH_INTERVAL,
} from '../records/hold-records.js';
import { partsOfRecordId } from '../records/record-ids.js';
import { firstFew, topRecords, workerIdOf } from '../records/top-record.js';
import { Operation } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import type { OnReply } from '../../redis/transport/batch.js';
import { Connection } from '../../redis/transport/connection.js';
import { Transport } from '../../redis/transport/transport.js';
import { groupBy } from '../../util/groups.js';
import { Timers } from '../../util/timers.js';
import { Heartbeat } from './heartbeat.js';
import { Segment, type SharedHold, type Slot } from './slot.js';
import type { RenewerInput, RenewerHandle } from './stall-watcher.js';

// The main thread would have recorded a hold by this age, so the worker does the same.
const FIRST_RECORD = 850;
const LONGEST_RETRY_PAUSE = 500;

/** A hold that the worker has adopted. Times are on the main thread's lease clock. */
interface Job {
  readonly slot: Slot;
  readonly generation: number;
  readonly hold: SharedHold;
  /** Infinity while a request is out, and once the hold is gone. */
  renewAt: number;
  recordAt: number;
}

/** Renews one client's holds from the worker thread, over a connection of its own. */
export class Renewer implements RenewerHandle {
  private readonly transport: Transport;
  private readonly heartbeat: Heartbeat;
  private readonly term: number;
  private readonly scripts = new Map<number, Script>();
  private readonly slots: Slot[] = [];
  private segmentCount = 0;
  private readonly jobs = new Map<Slot, Job>();
  private shouldReportFailure = true;
  private isClosed = false;

  constructor(
    private readonly input: RenewerInput,
    { clock, random, openDriver }: Runtime,
    private readonly sharedClock: SharedClock,
  ) {
    const { client, settings, heartbeat } = input;
    const timers = new Timers(clock, random);
    const driver = openDriver({
      connectionName: client.connectionName,
      responseTimeout: settings.responseTimeout,
      credentials: undefined,
      timers,
      // Connection errors are reported only through the renewals that they fail.
      report: () => undefined,
    });
    this.term = settings.watchdogTimeout;
    this.heartbeat = new Heartbeat(sharedClock, heartbeat);
    const connection = new Connection(driver, settings, timers);
    this.transport = new Transport(connection, `${client.id}:w`, this.term);
  }

  /** Called again and again for as long as the main thread is blocked. */
  renewDue(): void {
    const { heartbeat } = this;
    const [stall, now] = [heartbeat.age, heartbeat.leaseNow()];
    const unrecorded: Job[] = [];
    for (const slot of this.presentSlots()) {
      const job = this.jobIn(slot);
      if (job === undefined) continue;
      const { hold } = job;
      if (stall > hold.maxStall || now >= hold.limit) continue;
      if (now >= job.renewAt) this.renew(job);
      if (now >= job.recordAt) unrecorded.push(job);
    }
    if (unrecorded.length > 0) this.nominate();
    while (unrecorded.length > 0) this.record(unrecorded.splice(-HOLDS_PER_REQUEST));
  }

  close(): void {
    const { transport } = this;
    this.isClosed = true;
    void transport.close().then(() => transport.connection.timers.clear());
  }

  private presentSlots(): Slot[] {
    for (const memory of this.input.segments.slice(this.segmentCount)) {
      this.slots.push(...new Segment(memory, this.sharedClock).slots());
      this.segmentCount++;
    }
    return this.slots;
  }

  private jobIn(slot: Slot): Job | undefined {
    const { jobs, heartbeat } = this;
    const { generation } = slot;
    const known = jobs.get(slot);
    if (known?.generation === generation) return known;
    jobs.delete(slot);
    const hold = generation === 0 ? undefined : slot.adopt(generation);
    if (hold === undefined) return undefined;
    const untilRecord = hold.startedAt + FIRST_RECORD - heartbeat.now();
    const recordAt = heartbeat.leaseNow() + untilRecord;
    const job = { slot, generation, hold, renewAt: hold.renewAt, recordAt };
    jobs.set(slot, job);
    return job;
  }

  /** Undefined until the worker has read the message that carries the script. */
  private scriptOf({ script: id }: SharedHold): Script | undefined {
    const parts = this.input.scripts.get(id);
    if (parts !== undefined && !this.scripts.has(id)) this.scripts.set(id, Script.from(parts));
    return this.scripts.get(id);
  }

  private renew(job: Job): void {
    const { heartbeat, term } = this;
    const { slot, hold } = job;
    const { action, keys, args } = hold;
    const script = this.scriptOf(hold);
    if (script === undefined) return;
    const renewal = new Operation(script, action, keys[0] as string, keys, args).giving(stillHeld);
    const stamp = slot.stamp.moment();
    const sentAt = heartbeat.leaseNow();
    job.renewAt = Infinity;
    // By the time of the reply, the slot may have another hold, which the reply must not affect.
    const isCurrent = (): boolean => !this.isClosed && slot.isAdopted(job.generation);
    const onGone = (): void => {
      if (!isCurrent()) return;
      slot.markGone();
      job.renewAt = job.recordAt = Infinity;
    };
    const onReply: OnReply<boolean> = (result) => {
      if (!isCurrent()) return;
      if (result === true) {
        stamp();
        job.renewAt = sentAt + term / 3;
      } else if (result === false || meansGone(result)) {
        onGone();
      } else {
        job.renewAt = heartbeat.leaseNow() + Math.min(term / 24, LONGEST_RETRY_PAUSE);
        if (this.shouldReportFailure) this.input.onRenewalFailure(result.message);
        this.shouldReportFailure = false;
      }
    };
    this.transport.sendRenewal(renewal.replicated(), term / 3, onReply, onGone);
  }

  /**
   * Records the holds in Redis, since a blocked holder is just the one that people will inspect.
   */
  private record(all: Job[]): void {
    const byClient = groupBy(all, ({ hold }) => partsOfRecordId(hold.owner)[0]);
    for (const [id, jobs] of byClient) this.recordUnder(id, jobs);
  }

  /** The main thread's entry for `leasehold top` would lapse, or was never posted. */
  private nominate(): void {
    const { transport, heartbeat } = this;
    const holds = [...this.jobs.values()]
      .map(({ hold }) => hold)
      .sort((a, b) => a.startedAt - b.startedAt);
    const now = heartbeat.now();
    const held = firstFew(
      holds.map(({ keys, startedAt }) => [keys[0] as string, Math.round(now - startedAt)]),
    );
    const nominees = { prefix: transport.connection.keyPrefix, waited: [], held };
    transport.cleanUp(topRecords.post(undefined, workerIdOf(this.input.client), nominees), 0);
  }

  private recordUnder(id: string, jobs: Job[]): void {
    const { heartbeat } = this;
    const holders = jobs.map(({ hold: { owner, note, startedAt } }) => {
      return { owner, note, age: heartbeat.now() - startedAt };
    });
    for (const job of jobs) job.recordAt = Infinity;
    const request = recordHolds({ ...this.input.client, id }, holders, this.term + RECORD_MARGIN);
    this.transport.send(request, (result) => {
      const pause = result instanceof LeaseholdError ? REFRESH_INTERVAL / 20 : REFRESH_INTERVAL;
      for (const job of jobs) job.recordAt = heartbeat.leaseNow() + pause;
    });
  }
}
