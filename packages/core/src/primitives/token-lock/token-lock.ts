import { trustedUntil } from '@leasehold/watchdog';
import { isTransient, type LeaseholdError } from '../../api/errors.js';
import { Terms } from '../../line/terms.js';
import type { Resource } from '../../line/resource.js';
import {
  checkFixedLease,
  checkOptions,
  checkSignal,
  checkText,
  checkTime,
} from '../../api/options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../../api/options/surplus.js';
import type { Keys } from '../../redis/protocol/keys.js';
import { type Argument, Operation, yesOrNo } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import { unavailable } from '../../redis/transport/failures.js';
import type { Waits } from '../../line/waits.js';
import { attemptResult } from '../../line/results.js';
import tokenLua from './token.lua.js';
import type { TokenLock, TokenLockOptions } from './types.js';

const script = new Script(tokenLua);

export class StringKeyLock implements TokenLock {
  readonly #waits: Waits;
  readonly #keys: Keys;

  constructor(
    waits: Waits,
    readonly name: string,
  ) {
    this.#waits = waits;
    this.#keys = waits.names.keysOf(name);
  }

  async tryLock(wait: number, lease: number, options?: TokenLockOptions): Promise<string | null> {
    const { name } = this;
    const waits = this.#waits;
    const { names } = waits;
    const { token: chosen = names.random.uuid(), signal } = checkOptions(
      options,
      ['token', 'signal'],
      name,
    );
    const token = checkText(chosen, 'token', name);
    const terms = new Terms(
      waits.clock,
      checkTime(wait, 'wait', name),
      checkFixedLease(lease, 'lease', name),
      checkSignal(signal, name),
    );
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
    if (!(await transport.call(operation.replicated()))) return false;
    waits.unreleased.prolong(this.#grant(token), ttl);
    if (waits.clock.leaseNow() < trusted) return true;
    const why = `its answer took longer than the lease of ${ttl} ms`;
    throw unavailable(transport.connection.address, name, why);
  }

  async unlock(token: string): Promise<boolean> {
    const waits = this.#waits;
    const { transport } = waits;
    checkText(token, 'token', this.name);
    const release = this.#operation('release', token, this.#keys.lockChannel).giving(yesOrNo);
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
    return JSON.stringify([this.name, token]);
  }

  #claim(token: string): Resource {
    return {
      name: this.name,
      keys: this.#keys,
      queue: `token ${this.name}`,
      shared: false,
      // Other SET NX PX clients release without a word.
      polls: true,
      channels: () => [this.#keys.lockChannel],
      acquire: ({ owner, ttl }) =>
        this.#operation('acquire', token, owner, ttl).giving(attemptResult).replicated(),
      undo: (owner) => this.#undo(token, owner),
    };
  }

  #undo(token: string, owner: string): Operation {
    return this.#operation('undo', token, owner, this.#keys.lockChannel);
  }

  #operation(action: string, ...args: Argument[]): Operation {
    const keys = [this.#keys.main, this.#keys.own('taker')];
    return new Operation(script, action, this.name, keys, args);
  }
}

rejectSurplus(StringKeyLock, { tryLock: 3, lock: 2, extend: 2 });
warnOfSurplus(StringKeyLock, { unlock: 1 });
