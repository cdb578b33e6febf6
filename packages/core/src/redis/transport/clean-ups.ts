import { isTransient, LeaseholdError, refusalMayPass } from '../../api/errors.js';
import type { Operation } from '../protocol/operation.js';
import type { Timed, Timers } from '../../util/timers.js';
import type { OnReply } from './batch.js';
import type { Connection } from './connection.js';

interface BackgroundTimer {
  readonly operation: Operation<unknown>;
  readonly giveUpAt: number;
}

/** The chores that one server has failed, oldest first. */
interface Backlog {
  readonly chores: Set<BackgroundTimer>;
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

  add(operation: Operation<unknown>, patience: number): void {
    this.attempt({ operation, giveUpAt: this.timers.now() + patience });
  }

  /** Gives each a last try. */
  close(): void {
    this.closed = true;
    for (const node of [...this.backlogs.keys()]) this.flush(node);
  }

  private attempt(chore: BackgroundTimer): void {
    const node = this.connection.nodeOf(chore.operation.mainKey);
    this.send(chore.operation, (result) => {
      if (!this.mayPass(result) || this.timers.now() >= chore.giveUpAt) return;
      const backlog = this.backlogs.get(node) ?? this.openBacklog(node);
      backlog.chores.add(chore);
    });
  }

  private mayPass(error: unknown): boolean {
    if (!(error instanceof LeaseholdError) || this.closed || this.connection.hasEnded) return false;
    return isTransient(error) || refusalMayPass(error);
  }

  private openBacklog(node: string): Backlog {
    const backlog = { chores: new Set<BackgroundTimer>(), failures: 0, timer: undefined };
    this.backlogs.set(node, backlog);
    this.scoutLater(node, backlog);
    return backlog;
  }

  private scoutLater(node: string, backlog: Backlog): void {
    backlog.timer = this.timers.after(this.timers.backOff(backlog.failures++), () =>
      this.scout(node, backlog),
    );
  }

  private scout(node: string, backlog: Backlog): void {
    const { chores } = backlog;
    const now = this.timers.now();
    for (const chore of chores) if (now >= chore.giveUpAt) chores.delete(chore);
    const [scout] = chores;
    if (scout === undefined) return this.flush(node);
    chores.delete(scout);
    this.send(scout.operation, (result) => {
      if (!this.mayPass(result)) return this.flush(node);
      // To the back, in case it is this one alone that cannot get through.
      chores.add(scout);
      this.scoutLater(node, backlog);
    });
  }

  private flush(node: string): void {
    const backlog = this.backlogs.get(node);
    this.backlogs.delete(node);
    if (backlog?.timer !== undefined) this.timers.cancel(backlog.timer);
    for (const chore of backlog?.chores ?? []) this.attempt(chore);
  }
}
