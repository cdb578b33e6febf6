import { isTransient, LeaseholdError } from '../api/errors.js';
import { detach } from '../context/context.js';
import type { Connection } from '../redis/transport/connection.js';
import { BackgroundTimer } from '../util/background-timer.js';
import type { HeldLease } from './held-lease.js';
import { meansGone } from './leased.js';
import type { LeaseKeeper } from './lease-keeper.js';

// How often the driver is asked for its socket while something is held. It costs Redis nothing.
const LOOK_INTERVAL = 100;
const PAUSE_AFTER_FAILURE = 100;

/** One lease's check, which lasts until the server that requests now reach has answered it. */
interface Check {
  readonly lease: HeldLease;
  readonly letGrantsGo: () => void;
}

/**
 * After a reconnect or a change of primary, asks Redis whether it still has each hold. Grants wait
 * for the answers, so that a holder hears of its loss before this client gives the name to another.
 */
export class ReconnectCheck {
  private readonly connection: Connection;
  private readonly checks = new Map<HeldLease, Check>();
  private readonly failed: Check[] = [];
  private readonly looking: BackgroundTimer;
  private readonly retrying: BackgroundTimer;
  private isLooking = false;

  constructor(private readonly keeper: LeaseKeeper) {
    const connection = (this.connection = keeper.transport.connection);
    const { clock } = keeper.watchdog;
    this.looking = new BackgroundTimer(clock, () => this.look());
    this.retrying = new BackgroundTimer(clock, () => {
      for (const check of this.failed.splice(0)) this.ask(check);
    });
    connection.reconnects.onReconnect = (node) => detach(() => this.checkHoldsOn(node));
    connection.reconnects.onGrant = () => this.startLooking();
  }

  /** Call it when a hold may be about to begin, or has. */
  startLooking(): void {
    if (this.isLooking) return;
    const { cluster, driver } = this.connection;
    this.isLooking = true;
    // A cluster's links tell of their own end, and a mock has none.
    if (cluster === undefined && driver.topology !== 'memory') {
      detach(() => this.looking.within(LOOK_INTERVAL));
    }
  }

  close(): void {
    this.connection.reconnects.onReconnect = undefined;
    this.looking.close();
    this.retrying.close();
  }

  private look(): void {
    this.connection.reconnects.look();
    this.isLooking = this.keeper.held.count > 0;
    if (this.isLooking) this.looking.within(LOOK_INTERVAL);
  }

  private checkHoldsOn(node: string): void {
    const { connection, checks } = this;
    for (const lease of this.keeper.held.leases) {
      if (checks.has(lease)) continue;
      const { mainKey } = lease.primitive.renew(lease.owner, 0);
      if (node !== '' && connection.nodeOf(mainKey) !== node) continue;
      const check = { lease, letGrantsGo: connection.reconnects.beginCheck(mainKey) };
      checks.set(lease, check);
      this.ask(check);
    }
  }

  private ask(check: Check): void {
    const { keeper, connection } = this;
    const { reconnects } = connection;
    const { lease } = check;
    if (!lease.watched || connection.hasEnded) return this.finish(check);
    const { count } = reconnects;
    // It names every owner that a relay may have left in Redis, and so need not wait for a swap.
    const operation = lease.primitive.renew(lease.relay?.holders ?? lease.owner, 0);
    keeper.transport.sendRenewal(operation, Infinity, (stands) => {
      const hasFailed = stands instanceof LeaseholdError;
      if (hasFailed ? meansGone(stands) : !stands) keeper.lose(lease, { reason: 'gone' });
      else if (hasFailed && isTransient(stands)) {
        this.failed.push(check);
        return this.retrying.within(PAUSE_AFTER_FAILURE);
      } else if (reconnects.count !== count) return this.ask(check);
      // A replica that was promoted may have the hold, but not its latest renewal.
      else if (lease.renewed) keeper.watchdog.renewNow(lease);
      this.finish(check);
    });
  }

  private finish({ lease, letGrantsGo }: Check): void {
    this.checks.delete(lease);
    letGrantsGo();
  }
}
