import { isLoss, isTransient, type LeaseholdError } from '../api/errors.js';
import { contextPlus } from '../context/context.js';
import type { Context } from '../context/storage.js';
import type { AcquirableLock } from '../lease/acquirable.js';
import type { Member } from '../lease/hold-entry.js';
import { prolongMember } from '../lease/hold-set.js';
import { unwatchAbort, watchAbort } from '../util/abort-watch.js';
import { firstLockOf, JavaLockOrderWatch } from './java-lock-order-watch.js';
import { giveBack, GroupCall } from './group-call.js';
import type { Group } from './group.js';

/** Takes every member in order. If one is lost before the last is granted, it starts over. */
export class MultiLockCall extends GroupCall<
  Group & { readonly members: readonly AcquirableLock[] }
> {
  private held: Member[] = [];
  private order = this.group.members;
  private readonly javaOrderWatch = new JavaLockOrderWatch(this.timers, this.order, () => {
    if (!this.decided && this.timeLeft > 0) this.startOver();
  });
  private pass = new AbortController();
  private readonly lossWatcher = { cancel: () => this.startOver() };

  protected begin(): void {
    // Single attempts keep the usual order, so that of two at once, one is granted.
    if (this.timeLeft > 0) this.javaOrderWatch.followOthers();
    this.order = this.javaOrderWatch.order;
    this.takeNext(this.context, this.pass.signal);
  }

  protected abandon(): readonly Member[] {
    this.javaOrderWatch.stop();
    if (this.decided) this.javaOrderWatch.close();
    this.pass.abort();
    return this.takeHeld();
  }

  protected onOverdue(): void {
    const member = this.order[this.held.length] ?? this.order[0];
    this.fail(this.tooSlow(firstLockOf(member as AcquirableLock)));
  }

  private takeNext(context: Context | undefined, signal: AbortSignal): void {
    const member = this.order[this.held.length];
    this.javaOrderWatch.stop();
    if (member === undefined) return this.refresh(signal);
    // Renew the previous member while we wait for this one. Renew it by its own lease and no more,
    // since a fixed lease is never shortened afterwards.
    this.held.at(-1)?.keepAlive(this.terms.lease);
    if (this.held.length > 0 && this.timeLeft > 0) {
      if (this.javaOrderWatch.followOthers()) return this.startOver();
      this.javaOrderWatch.watch(member);
    }

    this.takeMember(member, context, signal, {
      onGranted: (holding: Member) => {
        // A listener to the member's `acquired` event may have ended this pass.
        if (signal.aborted) return void giveBack([holding]);
        this.held.push(holding);
        if (!holding.check()) return this.startOver();
        watchAbort(holding.signal, this.lossWatcher);
        // A later member may be the same lock from another side, as a read lock is of a write lock.
        this.takeNext(contextPlus(context, holding), signal);
      },
      onBusy: () => signal.aborted || this.refuse(),
      onFailed: (error) => signal.aborted || this.fail(error),
    });
  }

  /** Gives the earlier members back the time that they spent waiting for the later ones. */
  private refresh(signal: AbortSignal): void {
    const { lease, leastTtl } = this.terms;
    const ttl = Math.max(lease, leastTtl);
    const earlier = this.held.slice(0, -1);
    const requests = [
      ...(ttl === 0 ? [] : earlier.map((member) => prolongMember(member, lease, ttl))),
      // An outage during the wait may have left one with only a moment of its lease.
      ...earlier.filter((member) => member.isOverdue).map((member) => member.renew()),
    ];
    if (requests.length === 0) return this.finish(signal);
    Promise.all(requests).then(
      () => this.finish(signal),
      (error: LeaseholdError) => {
        if (signal.aborted) return;
        if (isLoss(error) || (isTransient(error) && this.timeLeft > 0)) this.startOver();
        else this.fail(error);
      },
    );
  }

  private finish(signal: AbortSignal): void {
    const allStand = this.held.every((member) => member.check());
    if (signal.aborted) return;
    if (!allStand) return this.startOver();
    const [held, { members }] = [this.takeHeld(), this.group];
    const inOrder = (member: AcquirableLock) => held[this.order.indexOf(member)] as Member;
    this.javaOrderWatch.close();
    this.grant(this.order === members ? held : members.map(inOrder));
  }

  private startOver(): void {
    void giveBack(this.abandon());
    if (this.decided) return;
    this.pass = new AbortController();
    this.begin();
  }

  private takeHeld(): Member[] {
    const { held } = this;
    this.held = [];
    for (const member of held) {
      member.keepAlive(0);
      unwatchAbort(member.signal, this.lossWatcher);
    }
    return held;
  }
}
