import { ChurnMap } from '../engine/churn-map.js';
import { detach } from '../threads/context.js';
import type { Batch, OnReply } from './batch.js';
import type { Dispatcher } from './dispatcher.js';
import type { Operation } from './script.js';
import { SLOT_COUNT, slotOf } from './slots.js';

/** Gathers the requests of one tick into one script call per script and cluster slot. */
export class Batcher {
  private readonly open = new ChurnMap<number, Batch>();
  private flushScheduled = false;
  private lastBatchSize = 0;

  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly isCluster: boolean,
    private readonly batchSize: number,
  ) {}

  send(operation: Operation, timeout: number, onReply: OnReply, onLateReply?: () => void): void {
    const { script } = operation;
    const slot = this.isCluster ? slotOf(operation.keys[0] as string) : 0;
    const needsReplicas = operation.needsReplicas && this.dispatcher.awaitsReplicas;
    const lane = (script.id * SLOT_COUNT + slot) * 2 + (needsReplicas ? 1 : 0);

    // With one caller there is no company to wait for, and Node's work can overlap the round trip.
    const goesAlone = this.lastBatchSize === 1 && this.dispatcher.isIdle;
    let batch = this.open.get(lane);
    // Closing fails even a batch that is still open.
    if (batch === undefined || batch.finished) {
      batch = this.dispatcher.createBatch(script, slot, needsReplicas);
      this.open.set(lane, batch);
    }
    if (timeout < batch.timeout) batch.timeout = timeout;

    if (batch.requests.push({ operation, onReply, onLateReply }) >= this.batchSize || goesAlone) {
      // Redis starts on this one while Node fills the next.
      this.open.delete(lane);
      this.lastBatchSize = batch.requests.length;
      this.dispatchDetached(batch);
    } else if (!this.flushScheduled) {
      this.flushScheduled = true;
      detach(this.scheduleFlush);
    }
  }

  private dispatchDetached(batch: Batch): void {
    detach(() => this.dispatcher.dispatch(batch));
  }

  private readonly scheduleFlush = (): void => process.nextTick(this.flush);

  private readonly flush = (): void => {
    this.flushScheduled = false;
    const batches = this.open.values();
    this.open.clear();
    for (const batch of batches) {
      this.lastBatchSize = batch.requests.length;
      this.dispatcher.dispatch(batch);
    }
  };
}
