import { LeaseholdError } from '../../api/errors.js';
import type { TryResult } from '../../api/locks.js';
import type { TimeUnit } from '../../api/time-unit.js';
import type { HoldEntry } from '../../lease/hold-entry.js';
import type { Terms } from '../../line/terms.js';
import { outcomeOf } from '../../line/resource.js';
import {
  type Callee,
  lockTerms,
  termsFromOptions,
  tryLockTerms,
  WAIT_OPTIONS,
} from '../../lock/arguments.js';
import type { LockParts } from '../../lock/lock-resource.js';
import { HoldHandle } from '../../lock/hold-handle.js';
import { runThenRelease } from '../../lock/run-then-release.js';
import {
  checkFixedLease,
  checkFlag,
  checkFunction,
  checkOptions,
  invalid,
  isRecord,
} from '../../api/options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../../api/options/surplus.js';
import { TASK_OPTIONS } from '../../api/options/task.js';
import { checkUnit } from '../../api/options/units.js';
import { numberAt, type Operation } from '../../redis/protocol/operation.js';
import { quote } from '../../util/quote.js';
import { checkChange, checkCount, checkLife, permitsIn } from '../shared/counters.js';
import { ExpirableCounter } from '../shared/expirable.js';
import { claimOf, type LocalPermits } from './local-permits.js';
import { PermitClaim, PermitPool } from './permit-claim.js';
import { checkId, checkIds, isMalformed, MOST_PERMITS_AT_ONCE } from './permit-ids.js';
import type { Permit, PermitOptions } from './types.js';

const OPTIONS = ['permits', 'lease', ...WAIT_OPTIONS, ...TASK_OPTIONS] as const;
const NO_SUCH_PERMIT = -2;
// The numbers in the answer of the action `count`.
const [FREE, HELD, ALL] = [0, 1, 2];

interface Taken {
  readonly entry: HoldEntry;
  readonly ids: string[];
}

class PermitHandle extends HoldHandle implements Permit {
  readonly id: string;

  constructor(
    entry: HoldEntry,
    readonly ids: readonly string[],
  ) {
    super(entry);
    this.id = ids[0] as string;
  }
}

function permitNotHeld(name: string, ids: readonly string[]): LeaseholdError {
  const which = ids.length === 1 ? `Permit ${ids[0]}` : `One of these ${ids.length} permits`;
  const message =
    `${which} of ${quote(name)} is not held: it expired, was released or never existed. ` +
    'Nothing was changed. Use a longer lease, or tryRelease() if that is expected.';
  return new LeaseholdError('LOCK_NOT_HELD', message, name);
}

function poolFor({ names, transport }: LockParts, name: string, options: unknown): PermitPool {
  const given = checkOptions(options, ['permits', 'fair'], name);
  // A size that went missing on its way from the configuration must not pass for none.
  const size = 'permits' in given ? checkCount(given.permits, 'permits', name, 1) : undefined;
  return new PermitPool(names, transport, name, size, checkFlag(given.fair, 'fair', name) ?? false);
}

export class ExpirableSemaphore extends ExpirableCounter {
  readonly #parts: LockParts;
  readonly #callee: Callee;
  readonly #pool: PermitPool;
  readonly #local: LocalPermits;

  constructor(parts: LockParts, local: LocalPermits, name: string, options: unknown) {
    const pool = poolFor(parts, name, options);
    super(name, parts.transport, (...request) => pool.operation(...request));
    this.#parts = parts;
    this.#callee = { name, clock: parts.holds.clock };
    this.#pool = pool;
    this.#local = local;
  }

  async trySetPermits(permits: number, ttl?: number, unit?: TimeUnit): Promise<boolean> {
    this.#checkSizeIsStored('trySetPermits');
    const count = checkCount(permits, 'permits', this.name);
    const life = checkLife(ttl, unit, this.name);
    return (await this.#resize('trySet', count, life)) === 1;
  }

  async setPermits(permits: number): Promise<void> {
    this.#checkSizeIsStored('setPermits');
    await this.#resize('set', checkCount(permits, 'permits', this.name));
  }

  async addPermits(permits: number): Promise<void> {
    this.#checkSizeIsStored('addPermits');
    await this.#resize('add', checkChange(permits, this.name));
  }

  override async expire(ttl: number, unit?: TimeUnit): Promise<boolean> {
    this.#checkSizeIsStored('expire');
    return super.expire(ttl, unit);
  }

  override async clearExpire(): Promise<boolean> {
    this.#checkSizeIsStored('clearExpire');
    return super.clearExpire();
  }

  getPermits(): Promise<number> {
    return this.#count(ALL);
  }

  availablePermits(): Promise<number> {
    return this.#count(FREE);
  }

  acquiredPermits(): Promise<number> {
    return this.#count(HELD);
  }

  async acquire(...args: unknown[]): Promise<string | string[]> {
    const terms = lockTerms(this.#callee, args, OPTIONS);
    const claim = this.#claim(args[0], false);
    const taken = await this.#take(claim, terms);
    if (taken === undefined) throw claim.sizeWatch.timeout(terms.wait);
    return permitsIn(args[0]) === undefined ? taken.entry.owner : taken.ids;
  }

  async tryAcquire(...args: unknown[]): Promise<string | string[] | null> {
    const terms = tryLockTerms(this.#callee, args, OPTIONS);
    const taken = await this.#take(this.#claim(args[0], false), terms);
    if (taken === undefined) return null;
    return permitsIn(args[0]) === undefined ? taken.entry.owner : taken.ids;
  }

  async withPermit<T>(fn: (permit: Permit) => T, options?: PermitOptions): Promise<Awaited<T>> {
    checkFunction(fn, 'fn', this.name);
    const terms = termsFromOptions(this.#callee, options, Infinity, OPTIONS);
    const claim = this.#claim(options, true);
    const taken = await this.#take(claim, terms);
    if (taken === undefined) throw claim.sizeWatch.timeout(terms.wait);
    return this.#run(fn, taken);
  }

  async tryWithPermit<T>(
    fn: (permit: Permit) => T,
    options?: PermitOptions,
  ): Promise<TryResult<Awaited<T>>> {
    checkFunction(fn, 'fn', this.name);
    const terms = termsFromOptions(this.#callee, options, 0, OPTIONS);
    const taken = await this.#take(this.#claim(options, true), terms);
    return taken === undefined ? { ran: false } : { ran: true, value: await this.#run(fn, taken) };
  }

  async release(permitIds: unknown): Promise<void> {
    const ids = checkIds(permitIds, this.name);
    if ((await this.#giveBack(ids, 'all')) === 0) throw permitNotHeld(this.name, ids);
  }

  async tryRelease(permitIds: unknown): Promise<boolean | number> {
    if (!Array.isArray(permitIds)) {
      return (
        !isMalformed(permitIds) &&
        (await this.#giveBack(checkIds(permitIds, this.name), 'any')) === 1
      );
    }
    const possible = Array.from(permitIds).filter((id) => !isMalformed(id));
    if (possible.length === 0 && permitIds.length > 0) return 0;
    return this.#giveBack(checkIds(possible, this.name), 'any');
  }

  async updateLeaseTime(permitId: string, lease: number, unit?: TimeUnit): Promise<boolean> {
    const { name } = this;
    const id = checkId(permitId, name);
    const ttl = checkFixedLease(lease, 'lease', name, checkUnit(unit, name));
    const onOutcome = this.#local.retime(this.#pool, id, ttl);
    const { unreleased } = this.#parts.holds.waits;
    // No watchdog looks after it any more, and a drain must still wait for its release.
    if (onOutcome === undefined) unreleased.add(id, 1, ttl);
    let wasSet = false;
    try {
      wasSet = (await this.#call(this.#pool.operation('setLease', id, ttl).replicated())) === 1;
      if (!wasSet) unreleased.remove(id, 1);
      return wasSet;
    } finally {
      onOutcome?.(wasSet);
    }
  }

  async getLeaseTime(permitId: string): Promise<number> {
    const id = checkId(permitId, this.name);
    const left = await this.#call(this.#pool.operation('leaseLeft', id));
    if (left === NO_SUCH_PERMIT) throw permitNotHeld(this.name, [id]);
    return left;
  }

  async #run<T>(fn: (permit: Permit) => T, { entry, ids }: Taken): Promise<Awaited<T>> {
    const { calls, keeper, events, isExplicit } = this.#parts.holds;
    const release = (): Promise<void> => {
      this.#local.forget(ids);
      // Losing one permit loses the hold, but the others are still there to be freed.
      if (ids.length > 1 && !entry.check() && !calls.isClosing)
        keeper.releaseInBackground(entry.lease);
      return entry.release();
    };
    // Code that ran since the grant may have outlasted the lease. The release then rejects.
    if (!entry.check()) await release();
    const start = (): T => fn(new PermitHandle(entry, [...ids]));
    // A permit is never re-entered. Its code carries it so as to count as a holder during a drain.
    return runThenRelease(start, entry, isExplicit, events, { release });
  }

  #count(which: number): Promise<number> {
    return this.#call(this.#pool.operation('count').giving((reply) => numberAt(reply, which)));
  }

  /** A failover that lost the change could bring back a larger size, so it waits for replicas. */
  #resize(action: string, ...args: number[]): Promise<number> {
    return this.#call(this.#pool.operation(action, ...args).replicated());
  }

  #checkSizeIsStored(method: string): void {
    const { name, declaredSize } = this.#pool;
    if (declaredSize === undefined) return;
    const message =
      `${method}() is for a size that Redis stores, but that of ${quote(name)} is declared as ` +
      `{ permits: ${declaredSize} }. Leave out the call, or the option.`;
    throw invalid(message, name);
  }

  #claim(options: unknown, isOneHold: boolean): PermitClaim {
    const { permits = 1 } = isRecord(options) ? options : {};
    // More than the declared size would wait for ever.
    const most = Math.min(this.#pool.declaredSize ?? Infinity, MOST_PERMITS_AT_ONCE);
    return new PermitClaim(
      this.#pool,
      checkCount(permits, 'permits', this.name, 1, most),
      isOneHold,
    );
  }

  #take(claim: PermitClaim, terms: Terms): Promise<Taken | undefined> {
    return outcomeOf((outcome) => {
      const onGranted = (entry: HoldEntry): void => {
        entry.scoped = claim.isOneHold;
        outcome.onGranted({ entry, ids: this.#local.add(entry) });
      };
      this.#parts.holds.acquire(claim, terms, undefined, { ...outcome, onGranted });
    });
  }

  /** Resolves with how many were freed. */
  #giveBack(ids: string[], which: 'all' | 'any'): Promise<number> {
    const entry = ids.length === 1 ? this.#local.find(this.#pool, ids[0] as string) : undefined;
    if (entry === undefined || claimOf(entry).size > 1) return this.#giveBackById(ids, which);
    // The common case needs no receipt: the hold knows whether the permit was still its own.
    this.#local.forget(ids);
    return entry.release().then(
      () => 1,
      (error: LeaseholdError) => (error.code === 'LOCK_LOST' ? 0 : Promise.reject(error)),
    );
  }

  #giveBackById(ids: string[], which: 'all' | 'any'): Promise<number> {
    const pool = this.#pool;
    const operation = pool.operation('releaseById', ids.join(''), which);
    return new Promise((resolve, reject) => {
      // Not `call`: a renewal answered in the same tick would take the freed permits for lost.
      this.#parts.transport.send(operation, (freed) => {
        const gone = freed === 0 && which === 'all' ? [] : ids;
        this.#local.drop(pool, gone);
        for (const id of gone) this.#parts.holds.waits.unreleased.remove(id, 1);
        if (typeof freed === 'number') resolve(freed);
        else reject(freed);
      });
    });
  }

  #call(operation: Operation): Promise<number> {
    return this.#parts.transport.call(operation);
  }
}

rejectSurplus(ExpirableSemaphore, {
  trySetPermits: 3,
  setPermits: 1,
  addPermits: 1,
  expire: 2,
  withPermit: 2,
  tryWithPermit: 2,
  updateLeaseTime: 3,
  getLeaseTime: 1,
});
warnOfSurplus(ExpirableSemaphore, {
  availablePermits: 0,
  acquiredPermits: 0,
  getPermits: 0,
  clearExpire: 0,
  release: 1,
  tryRelease: 1,
});
