import type { Clock } from '@leasehold/watchdog';
import type { KeepAlive } from './keep-alive.js';

// Some programs never give anything back, and use a new name each time.
const REMEMBERED = 10_000;

interface UnreleasedGrant {
  count: number;
  /** When it ends by itself. */
  until: number;
  /** The attempt that won it, if it is one thing. */
  readonly owner: string | undefined;
}

/** What a client has taken that no watchdog looks after: counted permits, and token locks. */
export class UnreleasedGrants {
  onReturned: (() => void) | undefined;
  private readonly out = new Map<string, UnreleasedGrant>();

  constructor(
    private readonly clock: Pick<Clock, 'now'>,
    private readonly keepAlive: KeepAlive,
  ) {}

  add(key: string, count: number, lease = Infinity, owner?: string): void {
    const before = lease === Infinity ? (this.out.get(key)?.count ?? 0) : 0;
    this.out.set(key, { count: before + count, until: this.clock.now() + lease, owner });
    if (this.out.size > REMEMBERED) this.makeRoom();
    this.keepAlive.start();
  }

  /** Has it end no sooner than `lease` from now. One that another client took is ours from now on. */
  prolong(key: string, lease: number): void {
    const grant = this.out.get(key);
    if (grant === undefined) this.add(key, 1, lease);
    else grant.until = Math.max(grant.until, this.clock.now() + lease);
    this.keepAlive.start();
  }

  find(key: string): Readonly<UnreleasedGrant> | undefined {
    return this.out.get(key);
  }

  remove(key: string, count: number): void {
    const grant = this.out.get(key);
    if (grant === undefined || (grant.count -= count) > 0) return;
    this.out.delete(key);
    if (this.out.size === 0) this.keepAlive.stop();
    this.onReturned?.();
  }

  /** When one of those that are still out will end by itself. Nothing if none is out. */
  nextEnd(): number | undefined {
    for (const [key, { until }] of this.out) {
      if (until > this.clock.now()) return until;
      this.out.delete(key);
    }
    return undefined;
  }

  /** Those that have ended go first, then the oldest. A tenth at a time keeps this search rare. */
  private makeRoom(): void {
    const now = this.clock.now();
    for (const [key, { until }] of this.out) if (until <= now) this.out.delete(key);
    for (const key of this.out.keys()) {
      if (this.out.size <= REMEMBERED * 0.9) return;
      this.out.delete(key);
    }
  }
}
