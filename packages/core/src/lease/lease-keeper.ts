import { type Clock, type Renewal, Watchdog } from '@leasehold/watchdog';
import { clientClosed, LeaseholdError } from '../api/errors.js';
import type { HoldEvent } from '../api/events.js';
import type { Events } from '../context/events.js';
import { LapsedHolds } from '../context/lapsed-holds.js';
import type { Operation } from '../redis/protocol/operation.js';
import { type OnReply, UNSENT } from '../redis/transport/batch.js';
import type { Transport } from '../redis/transport/transport.js';
import type { AgeObserver } from '../util/ageing.js';
import type { Terms } from '../line/terms.js';
import type { ReleaseResult } from '../line/results.js';
import type { Waits } from '../line/waits.js';
import type { Ending, HeldLease, LeaseAgent } from './held-lease.js';
import { HeldLocks } from './held-locks.js';
import { meansGone } from './leased.js';
import { Relay } from './relay.js';
import type { StallGuard } from './stall-guard.js';

/** Sees a client's leases through: renews them, releases them, and tells of their loss. */
export class LeaseKeeper implements LeaseAgent {
  readonly watchdog: Watchdog<HeldLease>;
  readonly held: HeldLocks;
  /** Hears of a signal that is first asked for when its hold is already a lasting one. */
  signalObserver: Pick<AgeObserver<HeldLease>, 'onLasting'> | undefined;
  readonly lapsed = new LapsedHolds();
  private readonly clock: Clock;

  constructor(
    readonly transport: Transport,
    private readonly waits: Waits,
    private readonly events: Events,
    readonly guard: StallGuard | undefined,
    watchdogTimeout: number,
  ) {
    this.clock = waits.clock;
    this.watchdog = new Watchdog({ duration: watchdogTimeout, clock: this.clock });
    const keepAlive = waits.keepAliveWhile(() => this.held.count > 0);
    this.held = new HeldLocks(this.watchdog.leases, this.clock, keepAlive);
  }

  renew(lease: HeldLease, term: number, timeout: number, report: (renewal: Renewal) => void): void {
    const { primitive, owner, renewed } = lease;
    const outcome = renewed ? 'renewed' : 'reasserted';
    const now = this.clock.leaseNow();
    // A shorter lease is within what any other holder's renewal leaves.
    if (!renewed && lease.deadline - now < term / 3) return report({ outcome, sentAt: now });
    const operation = renewed
      ? primitive.renew(owner, term).replicated()
      : (primitive.reassert?.(owner, lease.deadline - now) as Operation<boolean>);
    // A short term that is kept alive can still use an answer that takes more than a third of it.
    const patience = Math.max(timeout, this.watchdog.duration / 3);
    const onReply: OnReply<boolean> = (result, { sentAt }) => {
      if (result === true) return report({ outcome, sentAt });
      if (result === false || meansGone(result)) return report({ outcome: 'gone' });
      if (lease.watched) this.events.emit('renewalFailed', { ...lease.event, error: result });
      report({ outcome: 'failed', error: result });
    };
    const onGone = (): void => this.lose(lease, { reason: 'gone' });
    lease.whenSettled((error) => {
      if (error) onReply(error, UNSENT);
      else this.transport.sendRenewal(operation, patience, onReply, onGone);
    });
  }

  /** The error for a call that asked for `maxStall`, itself or through its client, and cannot have it. */
  refusalOf({ lease, task }: Terms, name: string): LeaseholdError | undefined {
    const { guard } = this;
    return lease === 0 && (task.maxStall ?? guard?.maxStall) ? guard?.refusal(name) : undefined;
  }

  /** Sends a request in a lease's name. */
  send<R>(
    lease: HeldLease,
    operation: Operation<R>,
    receive: OnReply<R>,
    onLate?: () => void,
  ): void {
    const mayWait = lease.relay?.isSettled === false;
    const onReply = mayWait ? this.transport.limited(operation.name, receive, onLate) : receive;
    lease.whenSettled((error) => {
      if (error) onReply(error, UNSENT);
      else this.transport.send(operation, onReply, onLate);
    });
  }

  call<R>(lease: HeldLease, operation: Operation<R>): Promise<R> {
    return new Promise((resolve, reject) => {
      this.send(lease, operation, (result) =>
        result instanceof LeaseholdError ? reject(result) : resolve(result),
      );
    });
  }

  release(lease: HeldLease): Promise<void> {
    const keep = this.keepOf(lease);
    this.watchdog.forget(lease);
    return new Promise((resolve, reject) => {
      const onReply: OnReply<ReleaseResult> = (result, { mayHaveBeenResent }) => {
        const error = result instanceof LeaseholdError ? result : undefined;
        const isGone = error ? meansGone(error) : !(result as ReleaseResult).wasHeld;
        // A resent release finds nothing because its first copy worked.
        if (isGone && !(mayHaveBeenResent && this.clock.leaseNow() < lease.deadline)) {
          this.announceLoss(lease, { reason: 'gone' });
          return reject(lease.lossError);
        }
        if (!error && (result as ReleaseResult).receivers > 0)
          this.waits.memberships.onWanted(lease.primitive.queue);
        this.announceRelease(lease, error);
        if (!error) return resolve();
        this.releaseInBackground(lease);
        reject(error);
      };

      this.sendRelease(lease, keep, onReply);
      this.held.remove(lease);
    });
  }

  releaseInBackground(lease: HeldLease): void {
    const { primitive, relay } = lease;
    // Its successor is relying on whichever name Redis has.
    if (relay !== undefined && relay.holder !== lease) return;
    const patience = Math.max(lease.deadline - this.clock.leaseNow(), this.transport.patience);
    this.transport.cleanUp(
      primitive.release(relay?.holders ?? lease.owner, this.keepOf(lease)),
      patience,
    );
  }

  /** Ends a hold that still stands. */
  lose(lease: HeldLease, ending: Ending): void {
    if (!lease.watched) return;
    this.watchdog.forget(lease);
    this.onLost(lease, ending);
  }

  onLost(lease: HeldLease, ending: Ending): void {
    lease.ending = ending;
    this.held.remove(lease);
    this.announceLoss(lease, ending);
    lease.dependant?.onLost();
    if (ending.reason === 'limit') {
      this.releaseInBackground(lease);
      this.waits.queueOf(lease.primitive)?.getInLine();
    }
    // Nothing is published when a key is deleted, but local waiters need not wait out its TTL.
    if (ending.reason === 'gone') this.waits.queueOf(lease.primitive)?.wake();
  }

  onSignalInUse(lease: HeldLease): void {
    this.signalObserver?.onLasting(lease);
  }

  close(release: boolean): void {
    for (const lease of [...this.watchdog.leases]) {
      this.lose(lease, { reason: 'closed', cause: clientClosed(lease.primitive.name) });
      if (release) this.releaseInBackground(lease);
    }
    this.watchdog.close();
    this.held.ageing.close();
  }

  announceRelease(lease: HeldLease, error: LeaseholdError | undefined): void {
    if (!this.events.wants('released')) return;
    this.events.emit('released', { ...this.eventAtEnd(lease), ...(error && { error }) });
  }

  announceLoss(lease: HeldLease, ending: Ending): void {
    lease.end(ending);
    if (!this.events.wants('lost')) return;
    this.events.emit('lost', { ...this.eventAtEnd(lease), error: lease.lossError });
  }

  /** To the next local waiter at once, or in one request; to the line; or to whoever comes. */
  private sendRelease(lease: HeldLease, keep: number, onRelease: OnReply<ReleaseResult>): void {
    const { waits, transport } = this;
    const { primitive } = lease;
    const subscription = keep > 0 ? undefined : waits.memberships.find(primitive.queue);
    const policy = keep === 0 && primitive.handsOver ? waits.policyFor(primitive) : undefined;
    subscription?.onHeldSince(lease.startedAt);
    if (policy !== undefined && this.relayOf(lease)?.pass(policy, onRelease)) return;

    const relay = lease.relay as Relay | undefined;
    const holder = relay?.holders ?? lease.owner;
    const onReply = relay?.end(onRelease) ?? onRelease;
    if (policy?.handOver(holder, (relay ?? lease.grant).streakEnd, onReply)) return;
    // A long hold outlasts its subscription, but must still serve the line that it came by.
    const hasOutlasted = keep === 0 && !subscription && !policy && !!lease.grant.cameByLine;
    if (hasOutlasted) waits.memberships.onWanted(primitive.queue);
    const isMember = hasOutlasted || !!subscription?.isMember;
    const release = primitive.release(holder, keep, isMember);
    transport.send(release, policy && !isMember ? policy.standBack(onReply) : onReply);
    waits.queueOf(primitive)?.getInLine();
  }

  private relayOf(lease: HeldLease): Relay | undefined {
    const { primitive, renewed } = lease;
    if (!renewed || !primitive.swap || primitive.fenced) return undefined;
    return (lease.relay ??= new Relay(this, lease)) as Relay;
  }

  private eventAtEnd(lease: HeldLease): HoldEvent & { held: number } {
    return { ...lease.event, held: this.clock.now() - lease.startedAt };
  }

  private keepOf({ keepUntil }: HeldLease): number {
    return keepUntil && Math.max(Math.ceil(keepUntil - this.clock.now()), 0);
  }
}
