import type { ReplicaOptions } from '../arguments/client-options.js';
import type { Batch } from './batch.js';
import type { Connection } from './connection.js';
import { isDemotion } from './failures.js';
import type { NodeLink } from './node-link.js';

// WAIT blocks its link. With several, one that is slow seldom holds up the next caller.
const MOST_LINKS = 8;

/** What becomes of batches that travel on links of our own. */
export interface RouteListener {
  /** There are no answers if the batch had timed out before it could be written. */
  readonly onAnswers: (batch: Batch, answers: unknown[] | undefined) => void;
  /** Follows `onAnswers` for a batch that has answers on hold. */
  readonly onReplicated: (batch: Batch, replicas: number) => void;
  readonly onError: (batch: Batch, error: Error) => void;
}

/** One server's links for writes that wait for replicas. Batches that leave together share a WAIT. */
export class ReplicationPool {
  /** The batches for the next round, and whether each follows an ASK. */
  private waiting = new Map<Batch, boolean>();
  private readonly busy = new Set<NodeLink>();
  private idle: NodeLink[] = [];

  constructor(
    private readonly connection: Connection,
    private readonly node: string,
    private readonly listener: RouteListener,
  ) {}

  add(batch: Batch, asking: boolean): void {
    if (this.waiting.set(batch, asking).size === 1) queueMicrotask(() => void this.runRound());
  }

  close(): void {
    this.waiting.clear();
    for (const link of [...this.idle, ...this.busy]) link.end();
  }

  private async runRound(): Promise<void> {
    if (this.waiting.size === 0 || this.busy.size >= MOST_LINKS) return;
    const round = this.waiting;
    this.waiting = new Map();
    const { count, timeout } = this.connection.replicas as ReplicaOptions;
    let unsettled = [...round.keys()];
    let link: NodeLink | undefined;
    try {
      this.idle = this.idle.filter(({ isSpent }) => !isSpent);
      link = this.idle.pop() ?? this.connection.openLink(this.node, timeout);
      this.busy.add(link);
      unsettled = await this.runScripts(link, round);
      if (unsettled.length > 0) {
        const replicas = await link.waitForReplicas(count, timeout);
        for (const batch of unsettled) this.listener.onReplicated(batch, replicas);
      }
    } catch (error) {
      link?.end();
      for (const batch of unsettled) {
        batch.mayHaveBeenResent ||= batch.answersOnHold !== undefined;
        this.listener.onError(batch, error as Error);
      }
    }
    if (link !== undefined) {
      this.busy.delete(link);
      this.idle.push(link);
      // The others are likely dead too, and finding out would cost a timeout each.
      if (link.endedAt !== undefined) for (const each of this.idle) each.end();
    }
    void this.runRound();
  }

  /** Resolves with the batches that won or extended something. */
  private async runScripts(link: NodeLink, round: Map<Batch, boolean>): Promise<Batch[]> {
    const written: Batch[] = [];
    let isDemoted = false;
    await Promise.all(
      Array.from(round, ([batch, asking]) =>
        link.run(batch, asking).then(
          (answers) => {
            this.listener.onAnswers(batch, answers);
            if (!batch.finished) written.push(batch);
          },
          (error: Error) => {
            isDemoted ||= isDemotion(error);
            this.listener.onError(batch, error);
          },
        ),
      ),
    );
    if (isDemoted) link.end();
    return written;
  }
}
