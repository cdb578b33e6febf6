import type { ChannelListener, Subscriber } from '@leasehold/pubsub';
import { LeaseholdError } from '../api/errors.js';
import type { Failure } from '../redis/driver.js';
import type { KeyChanges } from '../redis/transport/key-changes.js';
import type { Subscriptions } from '../redis/transport/subscriptions.js';
import type { AgeObserver } from '../util/ageing.js';
import { BackgroundTimer } from '../util/background-timer.js';
import { groupBy } from '../util/groups.js';
import type { HeldLease } from './held-lease.js';
import { meansGone } from './leased.js';
import type { LeaseKeeper } from './lease-keeper.js';
import { ReconnectCheck } from './reconnect-check.js';

// A key that others keep changing, such as a busy read lock's, is looked at no more often than this.
const PAUSE = 25;
const PAUSE_FOR_EACH_HOLD = 0.5;
// A slot's keys keep moving for a while.
const PAUSE_AFTER_FAILURE = 200;
// Few enough that neither Redis nor the event loop is held up.
const LOOKS_AT_ONCE = 2_048;

/** Listens for changes to one key, or where Redis cannot tell of those, to its channel. */
class Watcher implements ChannelListener {
  readonly leases = new Set<HeldLease>();
  source: Subscriber | undefined = undefined;
  topic = '';
  private line: string | undefined = undefined;
  private readonly deaf = { onMessage() {}, onStatusChange() {}, onSubscriptionRefused() {} };
  notBefore = 0;
  pausing: BackgroundTimer | undefined = undefined;

  constructor(
    private readonly watch: LossWatch,
    readonly key: string,
  ) {}

  /** With a `line`, it subscribes to that too, or it would be taken for an outsider that waits. */
  listenTo(source: Subscriber | undefined, topic = '', line?: string): void {
    this.source?.unsubscribe(this.topic, this);
    if (this.line !== undefined) this.source?.unsubscribe(this.line, this.deaf);
    this.source = source;
    this.topic = topic;
    this.line = line;
    if (line !== undefined) source?.subscribe(line, this.deaf);
    source?.subscribe(topic, this);
    this.watch.lookAt(this);
  }

  onMessage(): void {
    this.watch.lookAt(this);
  }

  onStatusChange(): void {
    this.watch.lookAt(this);
  }

  onSubscriptionRefused(): void {
    this.watch.fallBack(this);
  }
}

const witnessOf = ({ primitive, owner }: HeldLease) => primitive.witness(owner);

/** Finds out at once when a lasting hold, whose signal is in use, is no longer in Redis. */
export class LossWatch implements AgeObserver<HeldLease> {
  private readonly watchers = new Map<string, Watcher>();
  private readonly due = new Set<Watcher>();
  private readonly looking: BackgroundTimer;
  private readonly reconnectCheck: ReconnectCheck;

  constructor(
    private readonly keeper: LeaseKeeper,
    private readonly changes: KeyChanges,
    private readonly channels: Subscriptions,
  ) {
    this.looking = new BackgroundTimer(keeper.watchdog.clock, () => this.lookAtDue());
    this.reconnectCheck = new ReconnectCheck(keeper);
  }

  onLasting(lease: HeldLease): void {
    // A lock that was granted by a message began with no answer to a request.
    this.reconnectCheck.startLooking();
    if (!lease.isSignalInUse) return;
    const { key } = witnessOf(lease);
    const known = this.watchers.get(key);
    const watcher = known ?? new Watcher(this, key);
    watcher.leases.add(lease);
    if (known) return this.lookAt(known);
    this.watchers.set(key, watcher);
    if (this.changes.areAvailable) watcher.listenTo(this.changes, key);
    else this.fallBack(watcher);
  }

  onEnded(lease: HeldLease): void {
    const watcher = lease.isSignalInUse && this.watchers.get(witnessOf(lease).key);
    if (!watcher || !watcher.leases.delete(lease) || watcher.leases.size > 0) return;
    this.watchers.delete(watcher.key);
    watcher.pausing?.close();
    watcher.listenTo(undefined);
  }

  fallBack(watcher: Watcher): void {
    const { channels } = this;
    const [lease] = watcher.leases;
    const isOfUse = lease && watcher.source !== channels && channels.areAvailable;
    if (!isOfUse) return watcher.listenTo(undefined);
    watcher.listenTo(
      channels,
      witnessOf(lease).channel,
      lease.primitive.line?.options.key.toString(),
    );
  }

  lookAt(watcher: Watcher): void {
    const { clock } = this.keeper.watchdog;
    if (!watcher.source?.isLive(watcher.topic)) return;
    const pause = watcher.notBefore - clock.now();
    if (pause > 0) {
      return (watcher.pausing ??= new BackgroundTimer(clock, () => this.lookAt(watcher))).within(
        pause,
      );
    }
    this.due.add(watcher);
    this.looking.within(0);
  }

  close(): void {
    this.looking.close();
    this.reconnectCheck.close();
    this.changes.close();
    this.channels.close();
  }

  private lookAtDue(): void {
    const { connection } = this.keeper.transport;
    const now = connection.timers.now();
    const tracked: Watcher[] = [];
    let looks = 0;
    for (const watcher of this.due) {
      const { source, leases } = watcher;
      this.due.delete(watcher);
      watcher.notBefore = now + Math.max(PAUSE, leases.size * PAUSE_FOR_EACH_HOLD);
      if (source === this.changes) tracked.push(watcher);
      else for (const lease of leases) this.confirm(lease);
      if ((looks += leases.size) >= LOOKS_AT_ONCE) break;
    }
    if (this.due.size > 0) this.looking.within(0);
    for (const group of groupBy(tracked, ({ key }) => connection.groupOf(key)).values()) {
      const leases = group.flatMap((watcher) => [...watcher.leases]);
      this.changes.read(leases.map(witnessOf)).then(
        (found) => leases.forEach((lease, index) => found[index] || this.confirm(lease)),
        (failure: Failure) => group.forEach((watcher) => this.onUnread(watcher, failure)),
      );
    }
  }

  /** A key that could not be read is not being tracked. */
  private onUnread(watcher: Watcher, { message }: Failure): void {
    const retryAt = this.keeper.watchdog.clock.now() + PAUSE_AFTER_FAILURE;
    for (const lease of watcher.leases) this.confirm(lease);
    watcher.notBefore = Math.max(watcher.notBefore, retryAt);
    if (message.startsWith('NOPERM')) this.fallBack(watcher);
    else this.lookAt(watcher);
  }

  /** Only the way that requests take is trusted to lead to the primary. A failure says nothing. */
  private confirm(lease: HeldLease): void {
    const { keeper } = this;
    if (!lease.watched) return;
    keeper.send(lease, lease.primitive.renew(lease.owner, 0), (stands) => {
      const isGone = stands instanceof LeaseholdError ? meansGone(stands) : !stands;
      if (isGone) keeper.lose(lease, { reason: 'gone' });
    });
  }
}
