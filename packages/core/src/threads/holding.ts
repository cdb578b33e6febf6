import type { Hold } from '../locks/types.js';
import type { AwaitedGrant } from './awaited-grant.js';
import type { HoldingEntry } from './holding-entry.js';
import type { ObjectUse } from './object-use.js';
import type { Thread } from './thread.js';

const NO_MEMBERS: readonly Holding[] = [];

/** One granted lock call as the thread rules see it: one level of a hold. */
export abstract class Holding {
  /** Whether lookups by name still find it. */
  findable = true;
  /** Whether a `withLock` will release it. */
  scoped = false;
  thread: Thread | undefined = undefined;
  threadEntry: HoldingEntry | undefined = undefined;
  objectUse: ObjectUse | undefined = undefined;
  objectEntry: HoldingEntry | undefined = undefined;
  awaitedGrant: AwaitedGrant | undefined = undefined;

  /** Equal for all lock objects through which it can be re-entered or unlocked. */
  abstract readonly slot: string;
  /** The same object for all levels of one hold. */
  abstract readonly identity: object;
  /** What the user is given. */
  abstract readonly hold: Hold;
  /** False once a bare fixed lease has run out, when a new call competes instead of re-entering. */
  abstract readonly claimsThread: boolean;

  /** Gives the level up, and must call `onReleased` before it returns. Does nothing again. */
  abstract release(): Promise<void>;

  /** Holdings that the thread gains along with this one, as with a multi-lock. */
  get members(): readonly Holding[] {
    return NO_MEMBERS;
  }

  /** The level that an `unlock()` means when it finds this one. */
  get unlockTarget(): Holding {
    return this;
  }

  /** Hides it from lookups by name, which lets contexts and threads drop it. */
  forget(): void {
    this.findable = false;
    this.thread?.remove(this);
    this.awaitedGrant?.cancel();
  }

  protected onReleased(): void {
    this.forget();
    this.objectUse?.end(this);
  }
}
