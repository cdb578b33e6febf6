import type { Clock } from '@leasehold/watchdog';
import { soon } from '../../util/timers.js';
import type { Batch } from './batch.js';

/**
 * Batches that wait for replicas use other connections than the rest. This keeps an attempt from
 * overtaking an earlier release or clean-up of the same key, and so being refused by its own client.
 */
export class WriteOrder {
  private readonly latest = new Map<string, Batch>();
  private readonly followers = new Map<Batch, (() => void)[]>();

  constructor(private readonly clock: Clock) {}

  onDispatched(batch: Batch): void {
    for (const key of keysOf(batch)) this.latest.set(key, batch);
  }

  onFinished(batch: Batch): void {
    for (const key of keysOf(batch)) if (this.latest.get(key) === batch) this.latest.delete(key);
    for (const follow of this.followers.get(batch) ?? []) soon(follow);
    this.followers.delete(batch);
  }

  /** Calls back once the ordinary batches that share a key with this one have finished. */
  whenClear(batch: Batch, proceed: () => void): void {
    // Wait a tick, so that every earlier request has left the batcher and is known here.
    this.clock.nextTick(() => {
      const earlier = new Set(keysOf(batch).flatMap((key) => this.latest.get(key) ?? []));
      let left = earlier.size;
      if (left === 0) return proceed();
      for (const each of earlier) {
        const followers = this.followers.get(each) ?? [];
        followers.push(() => --left === 0 && proceed());
        this.followers.set(each, followers);
      }
    });
  }
}

function keysOf(batch: Batch): string[] {
  return batch.requests.map(({ operation }) => operation.mainKey);
}
