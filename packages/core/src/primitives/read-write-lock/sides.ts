import type { Context } from '../../context/storage.js';
import { cannotHandOff } from '../../lease/hand-off.js';
import type { HoldEntry } from '../../lease/hold-entry.js';
import type { Description, HandOff, Holder, UpdateResult } from '../../lease/leasable.js';
import type { Terms } from '../../line/terms.js';
import type {
  Attempt,
  AttemptResult,
  Outcome,
  ReleaseResult,
  Waitable,
} from '../../line/waitable.js';
import { HashLock, type LockParts } from '../../lock/hash-lock.js';
import type { KeyText } from '../../redis/protocol/keys.js';
import { type Argument, numberAt, Operation, type Reply } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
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
} from '../../lease/results.js';
import { Ticket, type TicketKind } from '../shared/tickets.js';
import ticketsLua from '../shared/tickets.lua.js';
import holdersLua from './holders.lua.js';
import readwriteShortcutLua from './readwrite-shortcut.lua.js';
import readwriteLua from './readwrite.lua.js';
import sideTicketLua from './side-ticket.lua.js';

const script = new Script(hashLua, placesLua, holdersLua, readwriteLua)
  .withFirstShortcut(readwriteShortcutLua)
  .withUndeclaredKeys();
const ticketScript = new Script(
  hashLua,
  placesLua,
  holdersLua,
  readwriteLua,
  sideTicketLua,
  ticketsLua,
).withUndeclaredKeys();

interface SideResult extends AttemptResult {
  /** After a refusal, a writer's place in the queue, and whether a plain lock has the name. */
  readonly arrival: number;
  readonly isPlainLock: boolean;
}

/** Where one reader fits, all do. Room means nothing to the writers' queue. */
const GRANTED: SideResult = { ...attemptResult(0), room: Infinity, arrival: 0, isPlainLock: false };

function sideResult(reply: Reply): SideResult {
  if (numberAt(reply, 0) >= 0) return GRANTED;
  return {
    ...attemptResult(reply),
    arrival: numberAt(reply, 1),
    isPlainLock: numberAt(reply, 2) === 1,
  };
}

const CLOCK_DRIFT = 0.01;
// As in places.lua.
const TICK = 1_000;

/** The requests that both sides of a read-write lock make. See readwrite.lua. */
abstract class LockSide extends HashLock<SideResult> {
  readonly polls = false;
  readonly reentrant = true;
  readonly fenced = false;
  private readonly holdKeys: readonly KeyText[];

  constructor(
    parts: LockParts,
    name: string,
    readonly kind: 'read' | 'write',
  ) {
    super(parts, name, kind);
    const { keys } = this;
    this.holdKeys = [keys.main, keys.own('write_lease'), keys.own('writers')];
  }

  /** What an attempt passes after the arguments that both sides have. */
  protected abstract attemptDetails(attempt: Attempt<SideResult>): Argument[];

  channels(_ticket: string, { isPlainLock }: SideResult): readonly KeyText[] {
    return isPlainLock ? this.bothChannels : [this.keys.readWriteChannel];
  }

  acquire(attempt: Attempt<SideResult>): Operation<SideResult> {
    const { owner, ttl, ticket, staying } = attempt;
    const args = [
      this.fieldOf(owner),
      ttl,
      ticket,
      Number(staying),
      ...this.attemptDetails(attempt),
    ];
    return this.operation('acquire', args, this.waitKeys).giving(sideResult).replicated();
  }

  withdraw(ticket: string): Operation {
    return this.operation('withdraw', [ticket, this.keys.readWriteChannel], this.waitKeys);
  }

  renew(owner: string, ttl: number): Operation<boolean> {
    return this.operation('renew', [this.fieldOf(owner), ttl]).giving(stillHeld);
  }

  update(owner: string, count: number, ttl: number): Operation<UpdateResult> {
    return this.operation('update', [this.fieldOf(owner), count, ttl]).giving(updateResult);
  }

  release(owner: string, keep: number): Operation<ReleaseResult> {
    const args = [this.fieldOf(owner), ...this.bothChannels, keep];
    return this.operation('release', args).giving(releaseResult);
  }

  forceUnlock(): Operation<boolean> {
    const keys = [...this.holdKeys, this.newReceipt()];
    return this.operation('forceUnlock', this.bothChannels, keys).giving(yesOrNo).withReceipt();
  }

  describe(owner: string): Operation<Description> {
    return this.operation('describe', [this.fieldOf(owner)]).giving(description);
  }

  handOff(holder: Holder, life: number): HandOff {
    // Only a writer's own reading can go with it, and the two must not end up with two callers.
    const other = this.side === 'read' ? 'write' : 'read';
    if (this.holds.keeper.held.has(this.names.lockId(other, this.name))) {
      throw cannotHandOff(this.name, `its ${other} lock is held too. Unlock that first`);
    }
    return Ticket.issue(this, this.ticketKind).handOff(holder, life);
  }

  protected claim(ticket: string): Waitable {
    return Ticket.read(this, this.ticketKind, ticket).claim();
  }

  private get ticketKind(): TicketKind {
    const [secondKey, prefix] = [this.holdKeys[1] as KeyText, this.keys.readerPrefix];
    return { script: ticketScript, secondKey, moreKeys: [], prefix, tokenTtl: '' };
  }

  /** Not kept, since a hold has no use for them. */
  private get waitKeys(): KeyText[] {
    const { keys } = this;
    return [
      ...this.holdKeys,
      keys.own('held_back'),
      keys.own('due'),
      keys.own('passes'),
      keys.own('write_queue'),
    ];
  }

  private get bothChannels(): KeyText[] {
    return [this.keys.readWriteChannel, this.keys.lockChannel];
  }

  protected operation(verb: string, args: Argument[], keys = this.holdKeys): Operation {
    const action = verb + (this.kind === 'read' ? 'Read' : 'Write');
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
    const underWriter = new ReadSide(this, this.name, `${write.owner}:write`);
    this.holds.acquire(underWriter, terms, context, outcome);
  }

  /**
   * A Java reader's renewal sets the TTL of the lock, and of every reader's key, to its own
   * watchdog's, even if that is shorter. So only the holder knows how long is `left`.
   */
  reassert(owner: string, left: number): Operation<boolean> {
    // `left` is what the holder trusts, which stops short to allow for clock drift.
    return this.renew(owner, Math.max(Math.ceil(left * (1 + CLOCK_DRIFT)), 1));
  }

  protected attemptDetails({ ttl }: Attempt<SideResult>): Argument[] {
    // Every local reader that is waiting by now has an older ticket than this.
    const details = [this.newOwner(), this.writer];
    return ttl < TICK ? [...details, this.keys.readWriteChannel] : details;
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

  protected attemptDetails({ refusal }: Attempt<SideResult>): Argument[] {
    return [refusal?.arrival ?? 0, this.keys.readWriteChannel];
  }
}
