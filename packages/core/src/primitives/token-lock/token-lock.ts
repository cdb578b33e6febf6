import { trustedUntil } from '@leasehold/watchdog';
import { isTransient, type LeaseholdError } from '../../api/errors.js';
import { Terms } from '../../line/terms.js';
import type { Resource } from '../../line/resource.js';
import {
  checkFixedLease,
  checkFlag,
  checkOptions,
  checkSignal,
  checkText,
  checkTime,
} from '../../api/options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../../api/options/surplus.js';
import { checkMaxWaiters } from '../../lock/arguments.js';
import type { LockParts } from '../../lock/lock-resource.js';
import { ScopedLock } from '../../lock/scoped-lock.js';
import { type Argument, type Operation, yesOrNo } from '../../redis/protocol/operation.js';
import { unavailable } from '../../redis/transport/failures.js';
import type { Waits } from '../../line/waits.js';
import { attemptResult } from '../../line/results.js';
import { StringLock } from './string-lock.js';
import type { TokenLock, TokenLockOptions } from './types.js';

/** The lock API's `withLock`, plus the calls that leave the lock to whoever has its token. */
export class StringKeyLock extends ScopedLock implements TokenLock {
  readonly #waits: Waits;
  readonly #lock: StringLock;

  constructor(parts: LockParts, name: string, options: unknown) {
    const { prefix } = checkOptions(options, ['prefix'], name);
    const lock = new StringLock(parts, name, checkFlag(prefix, 'prefix', name) ?? true);
    super(lock);
    this.#lock = lock;
    this.#waits = parts.holds.waits;
  }

  async tryLock(wait: number, lease: number, options?: TokenLockOptions): Promise<string | null> {
    const { name } = this;
    const waits = this.#waits;
    const { names } = waits;
    const given = checkOptions(options, ['token', 'signal', 'maxWaiters'], name);
    const { token: chosen = names.random.uuid(), signal, maxWaiters } = given;
    const token = checkText(chosen, 'token', name);
    const terms = new Terms(
      waits.clock,
      checkTime(wait, 'wait', name),
      checkFixedLease(lease, 'lease', name),
      checkSignal(signal, name),
    );
    if (maxWaiters !== undefined) terms.maxWaiters = checkMaxWaiters(maxWaiters, name);
    const grant = await waits.waitFor(this.#claim(token), terms);
    if (grant === undefined) return null;
    waits.unreleased.add(this.#grant(token), 1, terms.lease, grant.owner);
    return token;
  }

  lock(lease: number, options?: TokenLockOptions): Promise<string> {
    return this.tryLock(Infinity, lease, options) as Promise<string>;
  }

  async extend(token: string, lease: number): Promise<boolean> {
    const { name } = this;
    const waits = this.#waits;
    const { transport } = waits;
    checkText(token, 'token', name);
    const ttl = checkFixedLease(lease, 'lease', name);
    const trusted = trustedUntil(waits.clock.leaseNow(), ttl);
    const operation = this.#operation('extend', token, ttl).giving(yesOrNo);
    const known = waits.unreleased.find(this.#grant(token));
    if (!(await transport.call(operation.replicated()))) {
      // Unless the caller has locked again meanwhile, with the same token.
      if (waits.unreleased.find(this.#grant(token)) === known)
        waits.unreleased.remove(this.#grant(token), 1);
      return false;
    }
    // The token of a thread's hold ends with that hold, and never with an `unlock`.
    if (!token.startsWith(`${waits.names.clientId}:`))
      waits.unreleased.prolong(this.#grant(token), ttl);
    if (waits.clock.leaseNow() < trusted) return true;
    const why = `its answer took longer than the lease of ${ttl} ms`;
    throw unavailable(transport.connection.address, name, why);
  }

  async unlock(token: string): Promise<boolean> {
    const waits = this.#waits;
    const { transport } = waits;
    checkText(token, 'token', this.name);
    const release = this.#operation('release', token, this.#lock.channel).giving(yesOrNo);
    const answer = transport.call(release);
    const grant = waits.unreleased.find(this.#grant(token));
    waits.unreleased.remove(this.#grant(token), 1);
    return answer.catch((error: LeaseholdError) => {
      // By its attempt and not its token, with which the caller may have locked again by then.
      if (grant?.owner !== undefined && isTransient(error)) {
        transport.cleanUp(this.#undo(token, grant.owner), grant.until - waits.clock.now());
      }
      throw error;
    });
  }

  #grant(token: string): string {
    return JSON.stringify([this.#lock.keys.main, token]);
  }

  #claim(token: string): Resource {
    return {
      name: this.name,
      keys: this.#lock.keys,
      queue: `by token ${this.#lock.lockId}`,
      shared: false,
      // Other SET NX PX clients release without a word.
      polls: true,
      channels: () => [this.#lock.channel],
      acquire: ({ owner, ttl }) =>
        this.#operation('acquire', token, owner, ttl).giving(attemptResult).replicated(),
      undo: (owner) => this.#undo(token, owner),
    };
  }

  #undo(token: string, owner: string): Operation {
    return this.#operation('undo', token, owner, this.#lock.channel);
  }

  #operation(action: string, ...args: Argument[]): Operation {
    return this.#lock.operation(action, args);
  }
}

rejectSurplus(StringKeyLock, { tryLock: 3, lock: 2, extend: 2 });
warnOfSurplus(StringKeyLock, { unlock: 1 });
