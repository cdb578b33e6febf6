import type { Context } from '../../context/storage.js';
import { cannotHandOff } from '../../lease/hand-off.js';
import type { HoldEntry } from '../../lease/hold-entry.js';
import type { HandOff, Holder } from '../../lease/leased.js';
import type { Terms } from '../../line/terms.js';
import { Line } from '../../line/line.js';
import { type ReleaseResult, releaseResult } from '../../line/results.js';
import type { Outcome } from '../../line/resource.js';
import { HashLock } from '../../lock/hash-lock.js';
import type { LockParts } from '../../lock/lock-resource.js';
import type { TicketKind } from '../../lock/tickets.js';
import ticketsLua from '../../lock/tickets.lua.js';
import type { KeyText } from '../../redis/protocol/keys.js';
import { type Argument, Operation } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import { quote } from '../../util/quote.js';
import readwriteLineLua from './readwrite-line.lua.js';
import readwriteShortcutLua from './readwrite-shortcut.lua.js';
import readwriteLua from './readwrite.lua.js';
import sideTicketLua from './side-ticket.lua.js';

const script = new Script(readwriteLua).withUndeclaredKeys();
const lineScript = new Script(readwriteLineLua)
  .withFirstShortcut(readwriteShortcutLua)
  .withUndeclaredKeys();
const ticketScript = new Script(sideTicketLua, ticketsLua).withUndeclaredKeys();

const CLOCK_DRIFT = 0.01;
// A writer's size, as in readwrite-line.lua.
const ALL = 1_000_000_000;

/** The requests that both sides of a read-write lock make. See readwrite.lua. */
abstract class LockSide extends HashLock {
  readonly reentrant = true;
  readonly line: Line;
  private readonly holdKeys: readonly KeyText[];

  constructor(
    parts: LockParts,
    name: string,
    readonly kind: 'read' | 'write',
    /** For a reader, the field of the caller's own write hold, which lets it in. */
    writer?: string,
  ) {
    super(parts, name, kind);
    const { keys } = this;
    const args = [keys.readerPrefix, ...this.channels(), kind];
    this.holdKeys = [keys.main, keys.own('write_lease')];
    this.line = new Line(this, {
      name,
      key: keys.line('read-write'),
      script: lineScript,
      order: 'client',
      isStrict: true,
      size: kind === 'write' ? ALL : 1,
      // One place stands for all of a client's readers.
      serves: kind === 'write' ? 'at once' : 'by call',
      keys: () => this.holdKeys,
      args: (attempt) => (attempt && writer ? [...args, writer] : args),
    });
  }

  /** A plain lock of the same name keeps it out too, and publishes on its own channel. */
  override channels(): KeyText[] {
    return [this.keys.readWriteChannel, this.keys.lockChannel];
  }

  release(owner: string, keep: number, isMember = false): Operation<ReleaseResult> {
    const { line } = this;
    const args = [owner, Number(isMember), ...line.options.args(), ...(keep > 0 ? [keep] : [])];
    const action = this.kind === 'read' ? 'releaseRead' : 'releaseInLine';
    return line.operation(action, args).giving(releaseResult);
  }

  forceUnlock(): Operation {
    return this.operation('forceUnlock', this.channels());
  }

  override handOff(holder: Holder, life: number): HandOff {
    // Only a writer's own reading can go with it, and the two must not end up with two callers.
    const other = this.side === 'read' ? 'write' : 'read';
    if (this.holds.keeper.held.has(this.names.lockId(other, this.name))) {
      throw cannotHandOff(this.name, `its ${other} lock is held too. Unlock that first`);
    }
    return super.handOff(holder, life);
  }

  protected get ticketKind(): TicketKind {
    const [secondKey, prefix] = [this.holdKeys[1] as KeyText, this.keys.readerPrefix];
    return { script: ticketScript, secondKey, prefix, tokenTtl: '' };
  }

  protected operation(verb: string, args: Argument[]): Operation {
    const { name, holdKeys, keys } = this;
    const action = verb + (this.kind === 'read' ? 'Read' : 'Write');
    return new Operation(script, action, name, holdKeys, [keys.readerPrefix, ...args]);
  }
}

export class ReadSide extends LockSide {
  readonly shared = true;
  readonly queue: string | undefined;

  constructor(parts: LockParts, name: string, writer?: string) {
    super(parts, name, 'read', writer);
    // A writer must not line up behind readers that are waiting for it.
    this.queue = writer === undefined ? this.lockId : undefined;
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
    // Those who wait for the name wait for this very caller.
    this.holds.acquire(underWriter, { ...terms, maxWaiters: Infinity }, context, outcome);
  }

  /**
   * A Java reader's renewal sets the TTL of the lock, and of every reader's key, to its own
   * watchdog's, even if that is shorter. So only the holder knows how long is `left`.
   */
  reassert(owner: string, left: number): Operation<boolean> {
    // `left` is what the holder trusts, which stops short to allow for clock drift.
    return this.renew(owner, Math.max(Math.ceil(left * (1 + CLOCK_DRIFT)), 1));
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
}
