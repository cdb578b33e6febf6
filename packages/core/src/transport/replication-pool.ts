import type { ReplicaOptions } from '../api/settings.js';
import type { Failure } from '../driver.js';
import { soon } from '../util/timers.js';
import type { Batch, RouteListener } from './batch.js';
import type { Connection } from './connection.js';
import { isDemotion } from './failures.js';
import type { NodeLink } from './node-link.js';

// WAIT blocks its link. With several, one that is slow seldom holds up the next caller.
const MOST_LINKS = 8;

/** One server's links for writes that wait for replicas. Batches that leave together share a WAIT. */
export class ReplicationPool {
  /** The batches for the next round. */
  private waiting: Batch[] = [];
  private readonly busy = new Set<NodeLink>();
  private idle: NodeLink[] = [];

  constructor(
    private readonly connection: Connection,
    private readonly node: string,
    private readonly listener: RouteListener,
  ) {}

  add(batch: Batch): void {
    if (this.waiting.push(batch) === 1) soon(() => void this.runRound());
  }

  close(): void {
    this.waiting = [];
    for (const link of [...this.idle, ...this.busy]) link.end();
  }

  private async runRound(): Promise<void> {
    if (this.waiting.length === 0 || this.busy.size >= MOST_LINKS) return;
    const round = this.waiting.splice(0);
    const { count, timeout } = this.connection.replicas as ReplicaOptions;
    this.idle = this.idle.filter(({ isSpent }) => !isSpent);
    const link = this.idle.pop() ?? this.connection.openLink(this.node, { blockingTime: timeout });
    link.onEnded ??= () => this.connection.endedWriteLinks++;
    this.busy.add(link);
    const written = await this.runScripts(link, round);
    try {
      const replicas = written.length && (await link.send('wait', [`${count}`, `${timeout}`]));
      for (const batch of written) this.listener.onReplicated(batch, Number(replicas));
    } catch (failure) {
      link.end();
      for (const batch of written) this.listener.onFailure(batch, failure as Failure, false);
    }
    this.busy.delete(link);
    this.idle.push(link);
    // The others are likely dead too, and finding out would cost a timeout each.
    if (link.endedAt !== undefined) for (const each of this.idle) each.end();
    void this.runRound();
  }

  /** Resolves with the batches that won or extended something. */
  private async runScripts(link: NodeLink, round: Batch[]): Promise<Batch[]> {
    const written: Batch[] = [];
    let isDemoted = false;
    await Promise.all(
      round.map((batch) =>
        batch.writeToLink(link).then(
          (answers) => {
            this.listener.onAnswers(batch, answers);
            if (!batch.finished) written.push(batch);
          },
          (failure: Failure) => {
            isDemoted ||= isDemotion(failure);
            this.listener.onFailure(batch, failure, false);
          },
        ),
      ),
    );
    if (isDemoted) link.end();
    return written;
  }
}
