import { isTransient, LeaseholdError, isTemporaryRefusal } from '../../api/errors.js';
import type { Operation } from '../protocol/operation.js';
import type { Timed, Timers } from '../../util/timers.js';
import type { OnReply } from './batch.js';
import type { Connection } from './connection.js';

interface CleanUp {
  readonly operation: Operation<unknown>;
  readonly giveUpAt: number;
  /** Called once it has got through, or has been given up. */
  readonly onOver: (() => void) | undefined;
}

/** The clean-ups that have failed on one server, oldest first. */
interface Backlog {
  readonly cleanUps: Set<CleanUp>;
  failures: number;
  timer: Timed | undefined;
}

/**
 * Requests that nobody waits for, sent again through an outage. Those that have failed share one
 * back-off per server: one of them is tried, and the rest follow once it gets through.
 */
export class CleanUps {
  private readonly backlogs = new Map<string, Backlog>();
  private closed = false;

  constructor(
    private readonly connection: Connection,
    private readonly timers: Timers,
    private readonly send: (operation: Operation<unknown>, onReply: OnReply<unknown>) => void,
  ) {}

  add(operation: Operation<unknown>, patience: number, onOver?: () => void): void {
    this.attempt({ operation, giveUpAt: this.timers.now() + patience, onOver });
  }

  /** Sends each waiting clean-up one last time. */
  close(): void {
    this.closed = true;
    for (const node of [...this.backlogs.keys()]) this.flush(node);
  }

  private attempt(cleanUp: CleanUp): void {
    const node = this.connection.nodeOf(cleanUp.operation.mainKey);
    this.send(cleanUp.operation, (result) => {
      if (!this.isWorthRetrying(result) || this.timers.now() >= cleanUp.giveUpAt)
        return cleanUp.onOver?.();
      const backlog = this.backlogs.get(node) ?? this.openBacklog(node);
      backlog.cleanUps.add(cleanUp);
    });
  }

  private isWorthRetrying(error: unknown): boolean {
    if (!(error instanceof LeaseholdError) || this.closed || this.connection.hasEnded) return false;
    return isTransient(error) || isTemporaryRefusal(error);
  }

  private openBacklog(node: string): Backlog {
    const backlog = { cleanUps: new Set<CleanUp>(), failures: 0, timer: undefined };
    this.backlogs.set(node, backlog);
    this.retryOldestLater(node, backlog);
    return backlog;
  }

  private retryOldestLater(node: string, backlog: Backlog): void {
    backlog.timer = this.timers.after(this.timers.backOff(backlog.failures++), () =>
      this.retryOldest(node, backlog),
    );
  }

  private retryOldest(node: string, backlog: Backlog): void {
    const { cleanUps } = backlog;
    const now = this.timers.now();
    for (const cleanUp of cleanUps)
      if (now >= cleanUp.giveUpAt && cleanUps.delete(cleanUp)) cleanUp.onOver?.();
    const [oldest] = cleanUps;
    if (oldest === undefined) return this.flush(node);
    cleanUps.delete(oldest);
    this.send(oldest.operation, (result) => {
      if (!this.isWorthRetrying(result)) {
        oldest.onOver?.();
        return this.flush(node);
      }
      // Move it to the back, so that one clean-up that always fails cannot block the others.
      cleanUps.add(oldest);
      this.retryOldestLater(node, backlog);
    });
  }

  private flush(node: string): void {
    const backlog = this.backlogs.get(node);
    this.backlogs.delete(node);
    if (backlog?.timer !== undefined) this.timers.cancel(backlog.timer);
    for (const cleanUp of backlog?.cleanUps ?? []) this.attempt(cleanUp);
  }
}
