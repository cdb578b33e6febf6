import { type Linked, List } from './list.js';

/** A call that waits for others of this process rather than for Redis. */
export interface QueuedCall extends Linked<QueuedCall> {
  queue: TurnQueue | undefined;
  /** May be called more than once. */
  onTurn(): void;
}

class TurnQueue extends List<QueuedCall> {
  constructor(readonly key: unknown) {
    super();
  }
}

/** One queue of local calls for each key. */
export class TurnQueues {
  private readonly byKey = new Map<unknown, TurnQueue>();

  firstIn(key: unknown): QueuedCall | undefined {
    return this.byKey.size === 0 ? undefined : this.byKey.get(key)?.first;
  }

  join(key: unknown, call: QueuedCall): void {
    call.queue = this.byKey.get(key) ?? new TurnQueue(key);
    this.byKey.set(key, call.queue);
    call.queue.push(call);
  }

  /** Returns whether it was in a queue. */
  leave(call: QueuedCall): boolean {
    const { queue } = call;
    call.queue = undefined;
    queue?.remove(call);
    if (queue?.size === 0) this.byKey.delete(queue.key);
    return queue !== undefined;
  }

  /** Empties a queue, and gives everyone in it a turn now. */
  dismiss(key: unknown): void {
    const calls = this.firstIn(key)?.queue?.toArray();
    if (calls === undefined) return;
    for (const call of calls) this.leave(call);
    for (const call of calls) call.onTurn();
  }
}
