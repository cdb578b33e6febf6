import type { Engine } from '../engine/engine.js';
import type { Attempt } from '../engine/primitive.js';
import type { PrimitiveKind } from '../events.js';
import { lua } from '../generated/lua.js';
import { Operation, Script } from '../redis/script.js';
import { HashLock } from './hash-lock.js';

const script = new Script(lua.hash, lua.mutex);

export interface MutexTraits {
  readonly reentrant: boolean;
  readonly fenced: boolean;
  /** 0 keeps the last token for ever. */
  readonly tokenTtl: number;
  /** Whether waiters back off instead of subscribing. */
  readonly spins: boolean;
}

/** The lock with one holder at a time: plain, fenced, non-reentrant or spinning. */
export class Mutex extends HashLock {
  readonly queue: string;
  readonly shared = false;
  private readonly lockKey: readonly string[];

  constructor(
    engine: Engine,
    name: string,
    private readonly traits: MutexTraits,
  ) {
    super(engine, name, engine.keysOf(name), 'mutex');
    this.queue = traits.spins ? `spin ${this.slot}` : this.slot;
    this.lockKey = [this.keys.main];
  }

  get kind(): PrimitiveKind {
    return this.traits.spins ? 'spin' : 'lock';
  }

  get polls(): boolean {
    return this.traits.spins;
  }

  get reentrant(): boolean {
    return this.traits.reentrant;
  }

  get fenced(): boolean {
    return this.traits.fenced;
  }

  channels(): readonly string[] {
    return this.traits.spins ? [] : [this.keys.lockChannel];
  }

  acquire({ owner, ttl }: Attempt): Operation {
    return this.operation('acquire', [owner, ttl], this.fenced).replicated();
  }

  handOver(holder: string, { owner, ttl }: Attempt): Operation {
    return this.operation('handOver', [holder, this.keys.lockChannel, owner, ttl], this.fenced);
  }

  renew(owner: string, ttl: number): Operation {
    return this.operation('renew', [owner, ttl]);
  }

  update(owner: string, count: number, ttl: number, drawToken: boolean): Operation {
    return this.operation('update', [owner, count, ttl], drawToken);
  }

  release(owner: string, keep: number): Operation {
    const channel = this.keys.lockChannel;
    return this.operation('release', keep > 0 ? [owner, channel, keep] : [owner, channel]);
  }

  forceUnlock(): Operation {
    const { keys } = this;
    const receipt = keys.receipt(this.engine.newOwner());
    return new Operation(
      script,
      'forceUnlock',
      this.name,
      [keys.main, receipt],
      [keys.lockChannel],
    ).withReceipt();
  }

  describe(owner: string): Operation {
    return this.operation('describe', [owner]);
  }

  lastToken(): Operation {
    return new Operation(script, 'lastToken', this.name, [this.tokenKey], []);
  }

  private get tokenKey(): string {
    return `redisson_lock_token:${this.keys.tagged}`;
  }

  private operation(action: string, args: (string | number)[], drawsToken = false): Operation {
    if (!drawsToken) return new Operation(script, action, this.name, this.lockKey, args);
    const keys = [this.keys.main, this.tokenKey];
    return new Operation(script, action, this.name, keys, [...args, this.traits.tokenTtl]);
  }
}
