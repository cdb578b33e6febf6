import type { Failure } from '../driver.js';
import { BackgroundTimer } from '../../util/background-timer.js';
import { soon } from '../../util/timers.js';
import { answersIn, type Batch, type RouteListener } from './batch.js';
import type { Connection } from './connection.js';
import { isDemotion, isReplyError, refusesCommand } from './failures.js';
import type { NodeLink } from './node-link.js';
import { reachSamePrimary } from './same-primary.js';

// WAIT blocks its link. With several, one that is slow seldom holds up the next caller.
const MOST_LINKS = 8;
// Under 'auto', the first WAIT is short, because it blocks its link even if nothing was granted.
const FIRST_WAIT = 300;

/** One server's links for writes that wait for replicas. Batches that leave together share a WAIT. */
export class ReplicationPool {
  /** The batches for the next round. */
  private waiting: Batch[] = [];
  private readonly busy = new Set<NodeLink>();
  /** The busy links whose first WAIT has run out, with the batches that they still wait for. */
  private readonly overdue = new Map<NodeLink, Batch[]>();
  private idle: NodeLink[] = [];
  private readonly queryTimer: BackgroundTimer;

  constructor(
    private readonly connection: Connection,
    private readonly node: string,
    private readonly listener: RouteListener,
  ) {
    this.queryTimer = new BackgroundTimer(connection.timers.clock, () => this.queryReplicas());
  }

  add(batch: Batch): void {
    if (this.waiting.push(batch) === 1) soon(() => void this.runRound());
  }

  /** Ends every link. The batches that are out on them fail, and so are sent again. */
  endLinks(): void {
    for (const link of [...this.idle.splice(0), ...this.busy]) this.discard(link);
  }

  close(): void {
    this.waiting = [];
    this.queryTimer.close();
    this.endLinks();
  }

  /** Stops waiting for a replica that is no longer there. */
  onReplicaChange(): void {
    if (this.overdue.size === 0 || this.needsAcknowledgement) return;
    for (const [link, batches] of this.overdue) {
      this.discard(link);
      for (const batch of batches.splice(0)) this.listener.onReplicaGone(batch);
    }
  }

  private get needsAcknowledgement(): boolean {
    const { connection } = this;
    const need = connection.replicaWatchOf(this.node)?.need(connection.timers.now());
    return need === 'acknowledgement' || need === 'query';
  }

  private async runRound(): Promise<void> {
    // If all links wait for a stalled replica, allow one more, so that "busy" answers still arrive.
    const isFull = this.busy.size >= MOST_LINKS && this.busy.size > this.overdue.size;
    if (this.waiting.length === 0 || isFull) return;
    const round = this.waiting.splice(0);
    const link = this.takeLink();
    this.busy.add(link);
    const unready = link.isOpen ? undefined : await this.prepare(link, round[0] as Batch);
    if (unready && [...this.busy, ...this.idle].some(({ isOpen }) => isOpen)) {
      // The server may be at its limit of connections, so put the batches back for an open link.
      this.busy.delete(link);
      for (const batch of round) batch.lastFailure = unready;
      this.waiting.unshift(...round);
      if (this.idle.some(({ isOpen }) => isOpen)) void this.runRound();
      return;
    }
    if (!unready) await this.runOn(link, round);
    else for (const batch of round) this.listener.onFailure(batch, unready, false);
    this.busy.delete(link);
    if (link.endedAt === undefined && this.idle.length >= MOST_LINKS) this.discard(link);
    // Keep a link that could not connect, so that the next batches fail fast. Drop one whose login
    // was refused, since the next may get a new password.
    else if (!isReplyError(unready)) this.idle.push(link);
    // The others are likely dead too, and finding out would cost a timeout each.
    if (link.endedAt !== undefined && link.onEnded !== undefined) {
      for (const each of this.idle) if (each !== link) this.discard(each);
    }
    void this.runRound();
  }

  /** Resolves with the reason if a link that is not open yet cannot be used. */
  private prepare(link: NodeLink, { mainKey }: Batch): Promise<Failure | void> {
    return reachSamePrimary(this.connection, link, mainKey).catch((failure: Failure) => {
      this.discard(link);
      return failure;
    });
  }

  private takeLink(): NodeLink {
    const { connection } = this;
    this.idle = this.idle.filter(({ isSpent }) => !isSpent);
    const known = this.idle.pop();
    if (known !== undefined) return known;
    const blockingTime = connection.replicas?.timeout ?? FIRST_WAIT;
    const link = connection.openLink(this.node, { blockingTime });
    link.onEnded = () => {
      connection.endedWriteLinks++;
      if (link.wasReady) connection.reconnects.report(this.node);
    };
    return link;
  }

  /** Ends a link without counting that as a reconnect, since its server has not failed. */
  private discard(link: NodeLink): void {
    if (link.endedAt === undefined) link.onEnded = undefined;
    link.end();
  }

  private async runOn(link: NodeLink, round: Batch[]): Promise<void> {
    const { connection, listener } = this;
    const { count = 1, timeout = FIRST_WAIT } = connection.replicas ?? {};
    const wait = (time: number): Promise<number | Failure> =>
      link.send('wait', [`${count}`, `${time}`]).then(Number, (failure: Failure) => failure);

    link.cork();
    const scripts = this.runScripts(link, round);
    const firstWait = wait(timeout);
    link.uncork();
    const written = await scripts;
    let outcome = await firstWait;

    // Use one long WAIT. Before Redis 7.2, each new one would also wait for others' later writes.
    while (outcome === 0 && !connection.replicas && written.some(({ finished }) => !finished)) {
      const deadline = Math.max(...written.map((batch) => batch.deadline));
      const longWait = wait(Math.max(Math.ceil(deadline - connection.timers.now()), FIRST_WAIT));
      this.overdue.set(link, written);
      this.queryTimer.within(0);
      void this.runRound();
      outcome = await longWait;
      this.overdue.delete(link);
    }

    if (typeof outcome === 'number') {
      for (const batch of written) listener.onReplicated(batch, outcome);
    } else if (!connection.replicas && refusesCommand(outcome)) {
      connection.replicaWatchOf(this.node)?.onWaitRefused();
      for (const batch of written) listener.onReplicated(batch, Infinity);
    } else {
      link.end();
      for (const batch of written) listener.onFailure(batch, outcome, false);
    }
  }

  /** Writes at once, and resolves with the batches that won or extended something. */
  private async runScripts(link: NodeLink, round: Batch[]): Promise<Batch[]> {
    const written: Batch[] = [];
    let isDemoted = false;
    const run = (batch: Batch): Promise<void> =>
      batch.writeToOpenLink(link).then(
        (reply) => {
          this.listener.onAnswers(batch, answersIn(reply));
          if (!batch.finished) written.push(batch);
        },
        (failure: Failure) => {
          isDemoted ||= isDemotion(failure);
          this.listener.onFailure(batch, failure, false);
        },
      );
    for (const batch of round) if (batch.finished) this.listener.onAnswers(batch, undefined);
    await Promise.all(round.filter(({ finished }) => !finished).map(run));
    if (isDemoted) link.end();
    return written;
  }

  private queryReplicas(): void {
    const { connection } = this;
    const batch = [...this.overdue.values()].flat().find(({ finished }) => !finished);
    if (batch === undefined) return;
    this.queryTimer.within(FIRST_WAIT);
    if (!connection.admitsRequests()) return connection.reconnects.look();
    if (!this.needsAcknowledgement) return this.onReplicaChange();
    connection.replicaWatchOf(this.node)?.query(batch.mainKey, connection.timers.now());
  }
}
