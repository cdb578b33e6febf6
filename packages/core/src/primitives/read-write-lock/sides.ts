import type { Context } from '../../context/storage.js';
import type { HoldEntry } from '../../engine/hold/hold-entry.js';
import type { UpdateResult } from '../../engine/hold/leasable.js';
import type { Terms } from '../../engine/wait/terms.js';
import type { Attempt, AttemptResult, Outcome, ReleaseResult } from '../../engine/wait/waitable.js';
import { type Description, HashLock, type LockParts } from '../../lock/hash-lock.js';
import type { KeyText } from '../../protocol/keys.js';
import { type Argument, numberAt, Operation, type Reply } from '../../protocol/operation.js';
import { Script } from '../../protocol/script.js';
import { quote } from '../../util/quote.js';
import hashLua from '../shared/hash.lua.js';
import placesLua from '../shared/places.lua.js';
import {
  attemptResult,
  description,
  releaseResult,
  stillHeld,
  updateResult,
  yesOrNo,
} from '../shared/results.js';
import holdersLua from './holders.lua.js';
import readwriteLua from './readwrite.lua.js';

const script = new Script(hashLua, placesLua, holdersLua, readwriteLua).withUndeclaredKeys();

interface SideResult extends AttemptResult {
  /** After a refusal, a writer's place in the queue, and whether a plain lock has the name. */
  readonly arrival: number;
  readonly isPlainLock: boolean;
}

function sideResult(reply: Reply): SideResult {
  return {
    ...attemptResult(reply),
    arrival: numberAt(reply, 1),
    isPlainLock: numberAt(reply, 2) === 1,
  };
}

const CLOCK_DRIFT = 0.01;

const WAIT_KEYS = ['held_back', 'due', 'passes', 'write_queue'];

const writerField = (owner: string): string => `${owner}:write`;

/** The requests that both sides of a read-write lock make. See readwrite.lua. */
abstract class LockSide extends HashLock<SideResult> {
  readonly polls = false;
  readonly reentrant = true;
  readonly fenced = false;
  private readonly holdKeys: readonly KeyText[];
  private readonly waitKeys: readonly KeyText[];
  private readonly actionSuffix: string;

  constructor(
    parts: LockParts,
    name: string,
    readonly kind: 'read' | 'write',
  ) {
    super(parts, name, kind);
    const { keys } = this;
    this.holdKeys = [keys.main, keys.own('write_lease'), keys.own('writers')];
    this.waitKeys = [...this.holdKeys, ...WAIT_KEYS.map((purpose) => keys.own(purpose))];
    this.actionSuffix = kind === 'read' ? 'Read' : 'Write';
  }

  /** The owner's field in the hash. */
  protected abstract field(owner: string): string;
  /** What an attempt passes after the arguments that both sides have. */
  protected abstract attemptDetails(refusal: SideResult | undefined): Argument[];

  channels(_ticket: string, { isPlainLock }: SideResult): readonly KeyText[] {
    return isPlainLock ? this.bothChannels : [this.keys.readWriteChannel];
  }

  acquire({ owner, ttl, ticket, staying, refusal }: Attempt<SideResult>): Operation<SideResult> {
    const args = [this.field(owner), ttl, ticket, Number(staying), ...this.attemptDetails(refusal)];
    return this.operation('acquire', args, this.waitKeys).giving(sideResult).replicated();
  }

  withdraw(ticket: string): Operation {
    return this.operation('withdraw', [ticket, this.keys.readWriteChannel], this.waitKeys);
  }

  renew(owner: string, ttl: number): Operation<boolean> {
    return this.operation('renew', [this.field(owner), ttl]).giving(stillHeld);
  }

  update(owner: string, count: number, ttl: number): Operation<UpdateResult> {
    return this.operation('update', [this.field(owner), count, ttl]).giving(updateResult);
  }

  release(owner: string, keep: number): Operation<ReleaseResult> {
    const args = [this.field(owner), ...this.bothChannels, keep];
    return this.operation('release', args).giving(releaseResult);
  }

  forceUnlock(): Operation<boolean> {
    const keys = [...this.holdKeys, this.newReceipt()];
    return this.operation('forceUnlock', this.bothChannels, keys).giving(yesOrNo).withReceipt();
  }

  describe(owner: string): Operation<Description> {
    return this.operation('describe', [this.field(owner)]).giving(description);
  }

  private get bothChannels(): KeyText[] {
    return [this.keys.readWriteChannel, this.keys.lockChannel];
  }

  protected operation(verb: string, args: Argument[], keys = this.holdKeys): Operation {
    const action = verb + this.actionSuffix;
    return new Operation(script, action, this.name, keys, [this.keys.readerPrefix, ...args]);
  }
}

export class ReadSide extends LockSide {
  readonly shared = true;
  readonly queue: string | undefined;

  constructor(
    parts: LockParts,
    name: string,
    /** The field of the caller's own write hold, which lets it in. */
    private readonly writer = '',
  ) {
    super(parts, name, 'read');
    // A writer must not line up behind readers that are waiting for it.
    this.queue = writer === '' ? this.lockId : undefined;
  }

  override takeAfresh(
    terms: Terms,
    context: Context | undefined,
    outcome: Outcome<HoldEntry>,
  ): void {
    const write = this.heldBy(context, 'write');
    if (write === undefined) return super.takeAfresh(terms, context, outcome);
    if (!write.levels.check()) return outcome.onFailed(write.lease.lossError);
    this.holds.acquire(new ReadSide(this, this.name, writerField(write.owner)), terms, outcome);
  }

  /**
   * A Java reader's renewal sets the TTL of the lock, and of every reader's key, to its own
   * watchdog's, even if that is shorter. So only the holder knows how long is `left`.
   */
  reassert(owner: string, left: number): Operation<boolean> {
    // `left` is what the holder trusts, which stops short to allow for clock drift.
    return this.renew(owner, Math.max(Math.ceil(left * (1 + CLOCK_DRIFT)), 1));
  }

  protected field(owner: string): string {
    return owner;
  }

  protected attemptDetails(): string[] {
    // Every local reader that is waiting by now has an older ticket than this.
    return [this.newOwner(), this.writer];
  }
}

export class WriteSide extends LockSide {
  readonly shared = false;
  readonly queue = this.lockId;

  constructor(parts: LockParts, name: string) {
    super(parts, name, 'write');
  }

  override takeAfresh(
    terms: Terms,
    context: Context | undefined,
    outcome: Outcome<HoldEntry>,
  ): void {
    const read = this.heldBy(context, 'read');
    if (read === undefined) return super.takeAfresh(terms, context, outcome);
    const message =
      `This thread holds the read lock of ${quote(this.name)}, so the write lock would wait for` +
      ' ever. Unlock the read lock first, or take the write lock before it.';
    void read.levels.alreadyHeld(message).then((error) => outcome.onFailed(error));
  }

  protected field(owner: string): string {
    return writerField(owner);
  }

  protected attemptDetails(refusal: SideResult | undefined): Argument[] {
    return [refusal?.arrival ?? 0, this.keys.readWriteChannel];
  }
}
