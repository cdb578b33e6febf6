import { detach } from '../../context/context.js';
import { soon } from '../../util/timers.js';
import type { Batch } from './batch.js';
import type { Connection } from './connection.js';
import type { ReplicaNeed } from './replica-watch.js';

/**
 * What a grant must wait for. `check` means that the holds from before a reconnect have not all
 * been checked yet.
 */
export type GrantPrecondition = ReplicaNeed | 'check';

/** Decides when a batch with a grant in it may be written, and when its answer counts. */
export class GrantGate {
  private readonly waiting = new Set<Batch>();
  private isWakeUpDue = false;

  constructor(
    private readonly connection: Connection,
    /** Returns a batch that has waited to the dispatcher, which then asks the gate again. */
    private readonly resume: (batch: Batch) => void,
  ) {
    // One reply can finish hundreds of checks, so wake the batches only once for all of them.
    connection.reconnects.onChecked = () => {
      if (this.isWakeUpDue) return;
      this.isWakeUpDue = true;
      soon(() => this.wakeAll());
    };
  }

  /** Says what the batch needs, and queries the primary's replicas if that is due. */
  beforeWriting(batch: Batch): GrantPrecondition {
    const { connection } = this;
    const { mainKey } = batch;
    batch.node = batch.askedNode ?? connection.nodeOf(mainKey);
    const watch = connection.replicaWatchOf(batch.node);
    const now = (batch.gatedAt = connection.timers.now());
    const need = watch?.need(now) ?? (connection.replicas ? 'acknowledgement' : 'nothing');
    watch?.queryIfDue(mainKey, now);
    // Do not wait for the first query. Write the grant right behind it, and run the grant again if
    // the query finds a replica.
    return this.unlessCheckIsDue(batch, need === 'query' ? 'nothing' : need);
  }

  /** Says what an answer needs before it counts, if no WAIT was sent with its batch. */
  beforeCounting(batch: Batch): GrantPrecondition {
    const { connection } = this;
    const watch = connection.replicaWatchOf(batch.node);
    if (watch === undefined) return this.unlessCheckIsDue(batch);
    const now = connection.timers.now();
    const need = watch.need(now);
    const isKnown = need === 'nothing' ? watch.isFresh(now, batch.gatedAt) : need !== 'query';
    if (isKnown) return this.unlessCheckIsDue(batch, need);
    // This call starts the probe of a new socket, so that INFO is not sent to what is now a proxy.
    connection.admitsRequests();
    watch.query(batch.mainKey, now);
    batch.lastFailure = watch.failure ?? batch.lastFailure;
    return this.unlessCheckIsDue(batch, 'query');
  }

  hold(batch: Batch): void {
    this.waiting.add(batch);
  }

  forget(batch: Batch): void {
    if (this.waiting.size > 0) this.waiting.delete(batch);
  }

  wakeAll(): void {
    this.isWakeUpDue = false;
    const batches = [...this.waiting];
    this.waiting.clear();
    detach(() => {
      for (const batch of batches) if (!batch.finished) this.resume(batch);
    });
  }

  private unlessCheckIsDue(batch: Batch, need: ReplicaNeed = 'nothing'): GrantPrecondition {
    return this.connection.reconnects.holdsBack(batch.mainKey) ? 'check' : need;
  }
}
