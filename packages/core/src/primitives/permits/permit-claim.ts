import { type Leased, stillHeld, type Witness } from '../../lease/leased.js';
import { Line } from '../../line/line.js';
import type { ReleaseResult } from '../../line/results.js';
import type { Keys, KeyText } from '../../redis/protocol/keys.js';
import type { Names } from '../../redis/protocol/names.js';
import { type Argument, Operation } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import type { Transport } from '../../redis/transport/transport.js';
import { SizeWatch } from '../shared/size-watch.js';
import { newIds, splitIds } from './permit-ids.js';
import permitsShortcutLua from './permits-shortcut.lua.js';
import permitsLua from './permits.lua.js';

const script = new Script(permitsLua).withShortcut(permitsShortcutLua).withUndeclaredKeys();
const HOW_TO_SIZE =
  'Call trySetPermits() first, or declare it: getPermitExpirableSemaphore(name, { permits }).';

/** Where one expirable semaphore is in Redis, and how to address it. */
export class PermitPool {
  readonly keys: Keys;
  readonly lockId: string;
  /** Equal for the objects whose waiters would all get the same answer. */
  readonly queue: string;
  readonly channel: KeyText;
  readonly set: KeyText;
  private readonly counterAndSet: readonly KeyText[];
  private readonly lineKey: KeyText;

  constructor(
    readonly names: Names,
    readonly transport: Transport,
    readonly name: string,
    readonly declaredSize: number | undefined,
    readonly isFair: boolean,
  ) {
    const keys = (this.keys = names.keysOf(name));
    this.lockId = names.lockId('permit', name);
    // A release can serve only the waiters that go by the same size as its holder.
    const kind = `permits${declaredSize ?? ''}`;
    this.lineKey = keys.line(kind);
    this.queue = `${isFair ? 'fair ' : ''}${kind} ${name}`;
    this.channel = keys.semaphoreChannel;
    this.set = keys.permitSet;
    this.counterAndSet = [keys.main, this.set];
  }

  operation(action: string, ...args: Argument[]): Operation {
    return new Operation(script, action, this.name, this.counterAndSet, this.argumentsFor(args));
  }

  lineFor(size: number, sizeWatch: SizeWatch): Line {
    const { name, isFair } = this;
    return new Line(this, {
      name,
      key: this.lineKey,
      script,
      order: isFair ? 'caller' : 'first-fit',
      isStrict: isFair,
      size,
      // The ids of many permits would not fit in a place.
      serves: size === 1 ? 'at once' : 'by call',
      keys: () => this.counterAndSet,
      args: () => this.argumentsFor([]),
      read: (reply) => sizeWatch.read(reply),
    });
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
export class PermitClaim implements Leased {
  readonly kind = 'permit';
  readonly shared = true;
  readonly name: string;
  readonly keys: Keys;
  readonly lockId: string;
  readonly queue: string;
  readonly sizeWatch: SizeWatch;
  readonly line: Line;
  retimings: Set<Retiming> | undefined = undefined;
  /** The ids that are still its to renew and release, once that is no longer all of them. */
  private remaining: Set<string> | undefined = undefined;

  constructor(
    readonly pool: PermitPool,
    private readonly permits: number,
    /** Whether the permits are one hold, lost when any of them is, as under `withPermit`. */
    readonly isOneHold: boolean,
  ) {
    ({ name: this.name, keys: this.keys, lockId: this.lockId, queue: this.queue } = pool);
    this.sizeWatch = new SizeWatch(pool.names, pool.name, HOW_TO_SIZE);
    this.line = pool.lineFor(permits, this.sizeWatch);
  }

  get handsOver(): boolean {
    // Once some ids are no longer its own, it has no whole claim to hand over.
    return !this.pool.isFair && this.remaining === undefined;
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

  newOwner(): string {
    return newIds(this.permits, this.pool.names);
  }

  undo(owner: string): Operation<unknown> {
    return this.line.release(owner);
  }

  renew(owner: string, ttl: number): Operation<boolean> {
    const needed = this.isOneHold ? this.size : 1;
    return this.pool.operation('renew', this.idsOf(owner), ttl, needed).giving(stillHeld);
  }

  witness(): Witness {
    return { key: String(this.pool.set), field: undefined, channel: String(this.pool.channel) };
  }

  release(owner: string, _keep: number, isMember = false): Operation<ReleaseResult> {
    return this.line.release(this.idsOf(owner), isMember);
  }

  private idsOf(owner: string): string {
    return this.remaining === undefined ? owner : [...this.remaining].join('');
  }
}
