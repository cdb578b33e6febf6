import { leaseClock, trustedUntil } from '@leasehold/watchdog';
import { ChurnMap } from '../engine/churn-map.js';
import type { Engine } from '../engine/engine.js';
import type { Level } from '../engine/level.js';
import type { HoldEvent } from '../events.js';
import type { PermitClaim, PermitPool } from './permit-claim.js';
import { splitIds } from './permit-ids.js';

const byEngine = new WeakMap<Engine, LocalPermits>();

export function claimOf(level: Level): PermitClaim {
  return level.tenure.primitive as PermitClaim;
}

/** The permits that one client's watchdog looks after, by id, whichever object acquired them. */
export class LocalPermits {
  private readonly levels = new ChurnMap<string, Level>();

  private constructor(private readonly engine: Engine) {
    const onLost = ({ kind, owner }: HoldEvent): void => {
      if (kind === 'permit') this.forget(splitIds(owner));
    };
    engine.events.add('lost', onLost, false);
  }

  static of(engine: Engine): LocalPermits {
    let permits = byEngine.get(engine);
    if (permits === undefined) byEngine.set(engine, (permits = new LocalPermits(engine)));
    return permits;
  }

  /** Returns the level's ids. */
  add(level: Level): string[] {
    const ids = splitIds(level.owner);
    for (const id of ids) this.levels.set(id, level);
    return ids;
  }

  find(pool: PermitPool, id: string): Level | undefined {
    const level = this.levels.get(id);
    return level?.slot === pool.slot && level.isValid ? level : undefined;
  }

  forget(ids: readonly string[]): void {
    for (const id of ids) this.levels.delete(id);
  }

  /** Stops looking after a permit. With the last of its call, the hold ends. */
  drop(pool: PermitPool, id: string): void {
    const level = this.find(pool, id);
    if (level === undefined) return;
    const claim = claimOf(level);
    this.levels.delete(id);
    claim.drop(level.owner, id);
    // It has nothing left to free, so a failure is of no consequence.
    if (claim.size === 0) level.release().catch(() => undefined);
  }

  /**
   * Prepares for a request that gives a permit a fixed lease, which may be shorter than the one its
   * holder trusts. Returns what to call with the outcome.
   */
  retime(pool: PermitPool, id: string, lease: number): ((wasSet: boolean) => void) | undefined {
    const level = this.find(pool, id);
    if (level === undefined) return undefined;
    const { size, isOneHold } = claimOf(level);
    if (size > 1 && !isOneHold) return void this.drop(pool, id);

    const { tenure } = level;
    const { watchdog } = this.engine;
    const others = (claimOf(level).retimings ??= new Set());
    const asked = trustedUntil(leaseClock(), lease);
    const retiming = { asked, sure: asked };
    for (const other of others) {
      other.sure = Math.min(other.sure, asked);
      retiming.sure = Math.min(retiming.sure, other.asked);
    }
    others.add(retiming);
    // A renewal or extension that overlaps this request may run before it.
    tenure.staleBefore = Infinity;
    tenure.deadline = Math.min(tenure.deadline, asked);
    watchdog.setRenewed(tenure, tenure.renewed && size > 1);

    return (wasSet) => {
      others.delete(retiming);
      if (others.size === 0) tenure.staleBefore = leaseClock();
      if (!wasSet || size > 1 || !tenure.isValid) return;
      tenure.deadline = Math.max(tenure.deadline, retiming.sure);
      watchdog.setRenewed(tenure, false);
    };
  }
}
