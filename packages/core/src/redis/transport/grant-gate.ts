import { detach } from '../../context/context.js';
import { soon } from '../../util/timers.js';
import type { Batch } from './batch.js';
import type { Connection } from './connection.js';
import type { ReplicaNeed } from './replica-watch.js';

/** What a grant needs now. `check` is an answer about each hold that a reconnect has put in doubt. */
export type GrantPrecondition = ReplicaNeed | 'check';

/** Decides when a batch with a grant in it may be written, and when its answer counts. */
export class GrantGate {
  private readonly waiting = new Set<Batch>();
  private isWakeUpDue = false;

  constructor(
    private readonly connection: Connection,
    /** Gives back a batch that has waited, to be judged anew. */
    private readonly resume: (batch: Batch) => void,
  ) {
    // One answer from Redis can end hundreds of checks.
    connection.reconnects.onChecked = () => {
      if (this.isWakeUpDue) return;
      this.isWakeUpDue = true;
      soon(() => this.wakeAll());
    };
  }

  /** Also starts a look at the primary's replicas, if one is due. */
  beforeWriting(batch: Batch): GrantPrecondition {
    const { connection } = this;
    const { mainKey } = batch;
    batch.node = batch.askedNode ?? connection.nodeOf(mainKey);
    const watch = connection.replicaWatchOf(batch.node);
    const now = connection.timers.now();
    const need = watch?.need(now) ?? (connection.replicas ? 'acknowledgement' : 'nothing');
    watch?.queryIfDue(mainKey, now);
    // A grant goes right behind a first look, and is run again if that finds a replica.
    return this.unlessCheckIsDue(batch, need === 'query' ? 'nothing' : need);
  }

  /** For an answer that no WAIT has followed. */
  beforeCounting(batch: Batch): GrantPrecondition {
    const { connection } = this;
    const watch = connection.replicaWatchOf(batch.node);
    if (watch === undefined) return this.unlessCheckIsDue(batch);
    const now = connection.timers.now();
    const need = watch.need(now);
    const isKnown = need === 'nothing' ? watch.isFresh(now) : need !== 'query';
    if (isKnown) return this.unlessCheckIsDue(batch, need);
    // Asking has a new socket probed, so that INFO is not sent to a proxy that has taken its place.
    connection.admitsRequests();
    watch.query(batch.mainKey, now);
    batch.lastFailure = watch.failure ?? batch.lastFailure;
    return this.unlessCheckIsDue(batch, 'query');
  }

  /** Whether a hold that the batch's grants could meet is yet to be checked. */
  awaitsCheck(batch: Batch): boolean {
    const { reconnects } = this.connection;
    reconnects.look();
    return reconnects.holdsBack(batch.mainKey);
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
    return this.awaitsCheck(batch) ? 'check' : need;
  }
}
