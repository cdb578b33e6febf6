import { isTransient, type LeaseholdError } from '../../api/errors.js';
import type { Expirable } from '../../api/expirable.js';
import type { QueueOptions } from '../../api/locks.js';
import type { TimeUnit } from '../../api/time-unit.js';
import type { Terms } from '../../line/terms.js';
import type { Resource } from '../../line/resource.js';
import { takesOptions, termsFromOptions, WAIT_OPTIONS } from '../../lock/arguments.js';
import { checkFlag, checkOptions, checkTime } from '../../api/options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../../api/options/surplus.js';
import { checkUnit, isTimeUnit } from '../../api/options/units.js';
import type { Keys, KeyText } from '../../redis/protocol/keys.js';
import { numberAt, Operation } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import { checkChange, checkCount, checkLife, permitsIn } from '../shared/counters.js';
import { ExpirableCounter, type Requests } from '../shared/expirable.js';
import { changeLastingly } from '../shared/lasting-change.js';
import type { Waits } from '../../line/waits.js';
import { Line } from '../../line/line.js';
import { type AttemptResult, attemptResult, NOT_HELD } from '../../line/results.js';
import { SizeWatch } from '../shared/size-watch.js';
import semaphoreLua from './semaphore.lua.js';

/** What sort of semaphore `getSemaphore` gives. */
export interface SemaphoreKindOptions {
  /** Serves calls strictly in order of arrival, so that small requests cannot starve a large one. */
  fair?: boolean;
}

/** The options of one call for a semaphore's permits. */
export interface SemaphoreOptions extends QueueOptions {
  /** How many permits to take, all or none. The default is 1. */
  permits?: number;
  /** How many milliseconds to wait. Absent, `tryAcquire` tries once and `acquire` waits on. */
  wait?: number;
  /** Ends the wait at once, with the signal's reason. */
  signal?: AbortSignal;
}

/**
 * A counter of permits, shared by all processes. Permits have no owner and no lease: anyone may
 * release, and a crash gives nothing back.
 */
export interface Semaphore extends Expirable {
  /**
   * Sets the number of permits unless the semaphore exists, and says whether it did. With `ttl`, the
   * semaphore is removed after that long.
   */
  trySetPermits(permits: number, ttl?: number, unit?: TimeUnit): Promise<boolean>;
  /** Adds permits, or takes them away if `permits` is negative. */
  addPermits(permits: number): Promise<void>;
  /** How many permits are free. It is negative if more were taken away than were free. */
  availablePermits(): Promise<number>;
  /** Takes every free permit, and says how many that was. */
  drainPermits(): Promise<number>;

  /** Waits without limit for `permits`, by default 1. */
  acquire(permits?: number): Promise<void>;
  /** Waits for permits, and rejects with `LOCK_TIMEOUT` if `options.wait` passes first. */
  acquire(options: SemaphoreOptions): Promise<void>;

  /** Waits up to `wait` for `permits`, by default 1, and says whether they were granted. */
  tryAcquire(permits?: number, wait?: number, unit?: TimeUnit): Promise<boolean>;
  /** Waits up to `wait` for one permit. */
  tryAcquire(wait: number, unit: TimeUnit): Promise<boolean>;
  /** Tries once, or for as long as `options.wait`. */
  tryAcquire(options: SemaphoreOptions): Promise<boolean>;

  /**
   * Gives back `permits`, by default 1. After `REDIS_UNAVAILABLE` the client goes on trying by
   * itself, so do not call it again.
   */
  release(permits?: number): Promise<void>;
  /** Like `release`, but it does not create a semaphore that is gone. Says whether there was one. */
  releaseIfExists(permits?: number): Promise<boolean>;
}

const script = new Script(semaphoreLua).withUndeclaredKeys();
const OPTIONS = ['permits', ...WAIT_OPTIONS] as const;
// No lease brings a permit back, so giving one back is tried for as long as its receipt makes that
// safe. A receipt lasts an hour.
const PATIENCE = 50 * 60_000;
const HOW_TO_SIZE = 'Call trySetPermits() first, with 0 if it is to start empty.';

export class CountingSemaphore extends ExpirableCounter implements Semaphore {
  readonly #waits: Waits;
  readonly #request: Requests;
  readonly #keys: Keys;
  readonly #isFair: boolean;

  constructor(waits: Waits, name: string, options: unknown) {
    const { names, transport } = waits;
    const keys = names.keysOf(name);
    const request: Requests = (action, ...args) =>
      new Operation(script, action, name, [keys.main], [keys.semaphoreChannel, ...args]);
    super(name, transport, request);
    this.#waits = waits;
    this.#request = request;
    this.#keys = keys;
    this.#isFair = checkFlag(checkOptions(options, ['fair'], name).fair, 'fair', name) ?? false;
  }

  async trySetPermits(permits: number, ttl?: number, unit?: TimeUnit): Promise<boolean> {
    const { name } = this;
    const args = [checkCount(permits, 'permits', name), checkLife(ttl, unit, name)];
    // A failover that lost this change, or one that takes permits away, would let too many in.
    const operation = this.#request('trySet', ...args).replicated();
    return (await this.#waits.transport.call(operation)) === 1;
  }

  async addPermits(permits: number): Promise<void> {
    const { transport } = this.#waits;
    const operation = this.#add(checkChange(permits, this.name));
    await (permits < 0
      ? transport.call(operation.replicated())
      : changeLastingly(transport, operation));
  }

  override async delete(): Promise<boolean> {
    const wasThere = await super.delete();
    // There is nothing left to give them back to, so neither a drain nor the process waits for that.
    this.#waits.unreleased.remove(this.name, Infinity);
    return wasThere;
  }

  availablePermits(): Promise<number> {
    return this.#waits.transport.call(this.#request('available'));
  }

  async drainPermits(): Promise<number> {
    // As an attempt, so that what it took is given back if the answer is lost.
    const grant = await this.#waits.waitFor(this.#draining(), this.#terms({}, 0));
    const count = grant?.value ?? 0;
    if (count > 0) this.#waits.unreleased.add(this.name, count);
    return count;
  }

  async acquire(...args: unknown[]): Promise<void> {
    const { name } = this;
    const hasOptions = takesOptions(name, args);
    const terms = this.#terms(hasOptions ? args[0] : undefined, Infinity);
    const permits = hasOptions ? permitsIn(args[0]) : args[0];
    const watch = this.#watchSize();
    if (!(await this.#take(permits, terms, watch))) throw watch.timeout(terms.wait);
  }

  async tryAcquire(...args: unknown[]): Promise<boolean> {
    const { name } = this;
    if (takesOptions(name, args)) return this.#take(permitsIn(args[0]), this.#terms(args[0], 0));
    const skipsPermits = args[2] === undefined && isTimeUnit(args[1]);
    const [permits, wait, unit] = skipsPermits ? [1, ...args] : args;
    return this.#take(
      permits,
      this.#terms({}, checkTime(wait, 'wait', name, checkUnit(unit, name))),
    );
  }

  async release(permits = 1): Promise<void> {
    await this.#giveBack(permits);
  }

  async releaseIfExists(permits = 1): Promise<boolean> {
    return (await this.#giveBack(permits, 'ifExists')) !== NOT_HELD;
  }

  #giveBack(permits: unknown, ...condition: string[]): Promise<number> {
    const waits = this.#waits;
    const { transport } = waits;
    const count = checkCount(permits, 'permits', this.name);
    // A drain waits until Redis has them, which after an outage is later than this call ends.
    let owed = Math.min(count, waits.unreleased.find(this.name)?.count ?? 0);
    const markReleased = (): void => {
      waits.unreleased.remove(this.name, owed);
      owed = 0;
    };
    const operation = this.#add(count, ...condition).giving((reply) => {
      markReleased();
      if (numberAt(reply, 0) > 0) waits.memberships.onWanted(this.#queue);
      return numberAt(reply, 0);
    });
    return changeLastingly(transport, operation).catch((error: LeaseholdError) => {
      // Replicas that stay away must not keep it going round for so long.
      operation.needsReplicas = false;
      if (isTransient(error)) transport.cleanUp(operation, PATIENCE, markReleased);
      else markReleased();
      throw error;
    });
  }

  #watchSize(): SizeWatch {
    return new SizeWatch(this.#waits.names, this.name, HOW_TO_SIZE);
  }

  #terms(options: unknown, defaultWait: number): Terms {
    const callee = { name: this.name, clock: this.#waits.clock };
    return termsFromOptions(callee, options, defaultWait, OPTIONS);
  }

  async #take(permits: unknown = 1, terms: Terms, watch = this.#watchSize()): Promise<boolean> {
    const count = checkCount(permits, 'permits', this.name);
    terms.signal?.throwIfAborted();
    if (count === 0) return true;
    const claim = this.#claim(count, watch);
    if (!(await this.#waits.waitFor(claim, terms))) return false;
    this.#waits.unreleased.add(this.name, count);
    return true;
  }

  get #queue(): string {
    return `${this.#isFair ? 'fair ' : ''}semaphore ${this.name}`;
  }

  #line(size: number, watch?: SizeWatch): Line {
    return new Line(this.#waits, {
      name: this.name,
      key: this.#keys.line('semaphore'),
      script,
      order: this.#isFair ? 'caller' : 'first-fit',
      isStrict: this.#isFair,
      size,
      serves: 'by call',
      keys: (attempt) => (attempt ? this.#keysFor(attempt.owner) : [this.#keys.main]),
      args: () => [this.#keys.semaphoreChannel],
      read: watch && ((reply, { owner }) => this.#withCleanUp(watch.read(reply), owner)),
    });
  }

  #claim(permits: number, watch?: SizeWatch): Resource {
    return {
      name: this.name,
      keys: this.#keys,
      queue: this.#queue,
      shared: true,
      line: this.#line(permits, watch),
      undoPatience: PATIENCE,
      channels: () => [this.#keys.semaphoreChannel],
      undo: (owner) => this.#undo(owner),
    };
  }

  #draining(): Resource {
    return {
      ...this.#claim(0),
      acquire: ({ owner }) =>
        this.#forAttempt('drain', owner)
          .giving((reply) => this.#withCleanUp(attemptResult(reply), owner))
          .replicated(),
    };
  }

  /** The receipt of an attempt is kept only until its caller has the permits. */
  #withCleanUp(result: AttemptResult, owner: string): AttemptResult {
    return { ...result, cleanUp: this.#forAttempt('discardReceipt', owner) };
  }

  #add(change: number, ...condition: string[]): Operation {
    const isMember = this.#waits.memberships.find(this.#queue)?.isMember ?? false;
    const args = [change, Number(isMember), this.#keys.semaphoreChannel, ...condition];
    return this.#line(0).operation('add', args);
  }

  /**
   * It goes out as an ordinary request, which the next attempt cannot overtake. A replica may have
   * the attempt without it, and no lease would bring those permits back, so it is then repeated.
   */
  #undo(owner: string): Operation<void> {
    const { transport } = this.#waits;
    const undo = (): Operation => this.#forAttempt('undo', owner);
    return undo().giving(() => {
      if (!transport.connection.awaitsReplicas(this.#keys.main)) return;
      transport.cleanUp(undo().replicated(), transport.patience);
    });
  }

  #forAttempt(action: string, owner: string): Operation {
    return new Operation(script, action, this.name, this.#keysFor(owner), [
      this.#keys.semaphoreChannel,
    ]);
  }

  /** An attempt's receipt is named after its owner, so that an undo can find it. */
  #keysFor(owner: string): KeyText[] {
    return [this.#keys.main, this.#keys.receipt(owner)];
  }
}

rejectSurplus(CountingSemaphore, { trySetPermits: 3, addPermits: 1, acquire: 1, tryAcquire: 3 });
warnOfSurplus(CountingSemaphore, {
  availablePermits: 0,
  delete: 0,
  drainPermits: 0,
  release: 1,
  releaseIfExists: 1,
});
