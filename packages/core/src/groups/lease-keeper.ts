import { Lease, leaseClock, type Renewal, Watchdog } from '@leasehold/watchdog';
import { detach } from '../threads/context.js';
import { type MemberHolding, prolong } from './group-holding.js';

class KeptLease extends Lease {
  constructor(private readonly member: MemberHolding) {
    super();
  }

  renew(duration: number, _timeout: number, report: (renewal: Renewal) => void): void {
    const sentAt = leaseClock();
    prolong(this.member, duration, duration).then(
      () => report({ outcome: 'renewed', sentAt }),
      (error: unknown) => report({ outcome: 'failed', error }),
    );
  }

  onLost(): void {
    // The member's own signal tells of it.
  }
}

/**
 * Keeps fixed leases from running out while the rest of their group is awaited. The client's own
 * watchdog would stretch them to `watchdogTimeout`, and a lease is never shortened again.
 */
export class LeaseKeeper {
  private readonly watchdog: Watchdog;

  constructor(private readonly lease: number) {
    this.watchdog = new Watchdog({ duration: lease, detach });
  }

  keep(member: MemberHolding): void {
    this.watchdog.watch(new KeptLease(member), leaseClock(), this.lease, true);
  }

  stop(): void {
    this.watchdog.close();
  }
}
