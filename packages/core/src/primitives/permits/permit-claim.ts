import type { Leasable, UpdateResult, Witness } from '../../lease/leasable.js';
import type { Attempt, AttemptResult, HandOverResult, ReleaseResult } from '../../line/waitable.js';
import type { Keys, KeyText } from '../../redis/protocol/keys.js';
import type { Names } from '../../redis/protocol/names.js';
import { type Argument, Operation } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import type { Transport } from '../../redis/transport/transport.js';
import counterLineLua from '../shared/counter-line.lua.js';
import counterOutsidersLua from '../shared/counter-outsiders.lua.js';
import counterShareLua from '../shared/counter-share.lua.js';
import counterLua from '../shared/counter.lua.js';
import { badgeOf, semaphoreChannel, turnOf } from '../shared/counters.js';
import { handOverResult, releaseResult, stillHeld, updateResult } from '../../lease/results.js';
import { SizeWatch } from '../shared/unsized.js';
import { newIds, splitIds } from './permit-ids.js';
import permitsShortcutLua from './permits-shortcut.lua.js';
import permitsLua from './permits.lua.js';

const script = new Script(counterLua, counterShareLua, counterLineLua, permitsLua)
  .withShortcut(permitsShortcutLua)
  .withShortcut(counterOutsidersLua)
  .withUndeclaredKeys();
const HOW_TO_SIZE =
  'Call trySetPermits() first, or declare it: getPermitExpirableSemaphore(name, { permits }).';

/** Where one expirable semaphore is in Redis, and how to address it. */
export class PermitPool {
  readonly lockId: string;
  /** Equal for the objects whose waiters would all get the same answer. */
  readonly queue: string;
  readonly channel: KeyText;
  readonly keys: Keys;
  readonly set: KeyText;
  private readonly counterAndSet: readonly KeyText[];

  constructor(
    readonly names: Names,
    readonly transport: Transport,
    readonly name: string,
    readonly declaredSize: number | undefined,
  ) {
    this.keys = names.keysOf(name);
    this.lockId = names.lockId('permit', name);
    this.queue = declaredSize ? `size ${declaredSize} ${this.lockId}` : this.lockId;
    this.channel = semaphoreChannel(this.keys);
    this.set = this.keys.companion((tagged) => `${tagged}:timeout`);
    this.counterAndSet = [this.keys.main, this.set];
  }

  operation(action: string, ...args: Argument[]): Operation {
    return new Operation(script, action, this.name, this.counterAndSet, this.argumentsFor(args));
  }

  /** An operation that runs once however often it is sent. */
  once(action: string, ...args: Argument[]): Operation {
    const keys = [...this.counterAndSet, this.keys.receipt(this.names.newOwner())];
    return new Operation(script, action, this.name, keys, this.argumentsFor(args)).withReceipt();
  }

  private argumentsFor(args: Argument[]): Argument[] {
    const { channel, declaredSize } = this;
    return declaredSize ? [channel, ...args, declaredSize] : [channel, ...args];
  }
}

/** An unanswered request that gives a permit a fixed lease. */
interface Retiming {
  /** The deadline that it asks for. */
  readonly asked: number;
  /** The earliest of those that overlap it, any of which Redis may run last. */
  sure: number;
}

/** One call's permits, from the wait until the last has gone. Their joined ids are the owner. */
export class PermitClaim implements Leasable {
  readonly kind = 'permit';
  readonly shared = true;
  readonly polls = false;
  readonly reentrant = false;
  readonly fenced = false;
  readonly sizeWatch: SizeWatch;
  retimings: Set<Retiming> | undefined = undefined;
  /** The ids that are still its to renew and release, once that is no longer all of them. */
  private remaining: Set<string> | undefined = undefined;

  constructor(
    readonly pool: PermitPool,
    private readonly permits: number,
    /** Whether the permits are one hold, lost when any of them is, as under `withPermit`. */
    readonly isOneHold: boolean,
  ) {
    this.sizeWatch = new SizeWatch(pool.names, pool.name, HOW_TO_SIZE);
  }

  get name(): string {
    return this.pool.name;
  }

  get lockId(): string {
    return this.pool.lockId;
  }

  get queue(): string | undefined {
    // Once some ids are no longer its own, it has no whole claim to hand over.
    return this.remaining === undefined ? this.pool.queue : undefined;
  }

  get size(): number {
    return this.remaining?.size ?? this.permits;
  }

  /** Stops renewing one permit, and leaves it out of the release. */
  drop(owner: string, id: string): void {
    (this.remaining ??= new Set(splitIds(owner))).delete(id);
  }

  channels(): readonly KeyText[] {
    return [this.pool.channel];
  }

  badge(): string {
    return badgeOf(this.pool.keys);
  }

  newOwner(): string {
    return newIds(this.permits, this.pool.names.random);
  }

  acquire(attempt: Attempt): Operation<AttemptResult> {
    const { pool } = this;
    return pool
      .operation('acquire', attempt.owner, attempt.ttl, turnOf(pool, pool.keys, attempt))
      .giving((reply) => this.sizeWatch.read(reply))
      .replicated();
  }

  handOver(holder: string, attempt: Attempt): Operation<HandOverResult> {
    const { pool } = this;
    return pool
      .operation('handOver', holder, attempt.owner, attempt.ttl, turnOf(pool, pool.keys, attempt))
      .giving(handOverResult);
  }

  leaveLine(): Operation {
    const { pool } = this;
    return new Operation(
      script,
      'leaveLine',
      pool.name,
      [pool.keys.main],
      [turnOf(pool, pool.keys)],
    );
  }

  undo(owner: string): Operation {
    return this.pool.operation('release', owner);
  }

  renew(owner: string, ttl: number): Operation<boolean> {
    const needed = this.isOneHold ? this.size : 1;
    return this.pool.operation('renew', this.idsOf(owner), ttl, needed).giving(stillHeld);
  }

  update(owner: string, _count: number, ttl: number): Operation<UpdateResult> {
    return this.renew(owner, ttl).giving(updateResult);
  }

  witness(): Witness {
    return { key: String(this.pool.set), field: undefined, channel: String(this.pool.channel) };
  }

  release(owner: string): Operation<ReleaseResult> {
    return this.pool.operation('release', this.idsOf(owner)).giving(releaseResult);
  }

  private idsOf(owner: string): string {
    return this.remaining === undefined ? owner : [...this.remaining].join('');
  }
}
