import { AsyncResource } from 'node:async_hooks';
import { LeaseholdError } from '../api/errors.js';
import { type AwaitChain, readAwaitChain, type Resolver } from '../context/await-chain.js';
import type { ContextHold } from '../context/context-hold.js';
import { findHold } from '../context/context.js';
import { firstFindable, type Stack, withStack } from '../context/hold-map.js';
import type { Context } from '../context/storage.js';
import type { AcquirableLock } from '../lease/acquirable.js';
import { REENTERS_INSTEAD, type Terms } from '../line/terms.js';
import type { Outcome } from '../line/resource.js';
import { type Abortable, unwatchAbort, watchAbort } from '../util/abort-watch.js';
import { quote } from '../util/quote.js';
import type { Timed, Timers } from '../util/timers.js';
import { givenHolds, hiddenLinkAdvice } from './caller.js';
import { findAwaiting, inheritedStacks, nameHolders } from './inherited-holds.js';

// A holder may start a call and await it only later, so the chain is read again after these pauses.
const FIRST_PAUSE = 4;
const LONGEST_PAUSE = 1_000;
const LONGEST_WAIT_FOR_OWN_HOLDER = 10_000;

/** A lock, a group or a flight, as the thread rules see it. */
export type Takeable = Pick<
  AcquirableLock,
  'name' | 'holds' | 'isExplicit' | 'relatedIds' | 'take'
>;

/** Re-enters or competes, as the thread rules say. Gives the call if it has started under a hold. */
export function takeForCaller(
  lock: Takeable,
  terms: Terms,
  outcome: Outcome<ContextHold>,
): CallUnderHold | undefined {
  const { caller } = terms;
  let given: Context | undefined;
  try {
    given = terms.hold && givenHolds(lock, terms.hold);
  } catch (error) {
    return void outcome.onFailed(error);
  }
  const mayInherit = caller !== undefined && !lock.isExplicit && terms.ticket === undefined;
  const inherited = mayInherit ? inheritedStacks(caller, lock.relatedIds) : undefined;
  const stacks = inherited?.filter(({ hold }) => !isCoveredBy(given, hold));
  if (stacks === undefined || stacks.length === 0) return void lock.take(terms, given, outcome);
  const call = new CallUnderHold(lock, terms, given, stacks, outcome);
  call.start();
  return call;
}

/** Whether the `hold` option already names this level, or one within it. */
function isCoveredBy(given: Context | undefined, hold: ContextHold): boolean {
  const named = findHold(given, hold.lockId);
  return named?.identity === hold.identity && named.serial >= hold.serial;
}

/** Whether a call could be waiting for ever on this hold, if its holder were waiting for the call. */
function mayWaitForCall(hold: ContextHold): boolean {
  return hold.check() && (!hold.endsByItself || (hold.holder?.isRunning ?? true));
}

/**
 * A call that has started under a hold of its lock. It re-enters if the holder is awaiting it. If not,
 * it waits like any other caller, and keeps looking whether that has changed.
 */
export class CallUnderHold implements Outcome<ContextHold>, Abortable {
  /** For each stack, the level whose holder was awaiting the call when it last asked for the lock. */
  private awaiting: (Stack | undefined)[] = [];
  /** Ends the present wait, while there is a holder that does not await it. */
  private interruption: AbortController | undefined;
  private nextLook: Timed | undefined;
  private pause = FIRST_PAUSE;
  private readonly giveUpAt: number;
  /** The caller's own stores, for the listeners of `acquiring`. */
  private readonly scope = new AsyncResource('Leasehold');

  constructor(
    private readonly lock: Takeable,
    private readonly terms: Terms,
    private readonly given: Context | undefined,
    private readonly stacks: readonly Stack[],
    private readonly outcome: Outcome<ContextHold>,
  ) {
    this.giveUpAt = terms.hasNoWait ? this.timers.now() + LONGEST_WAIT_FOR_OWN_HOLDER : Infinity;
  }

  /** Whether no holder that it has started under was awaiting it. */
  get isStranger(): boolean {
    return this.given === undefined && this.awaiting.every((level) => level === undefined);
  }

  start(): void {
    this.look((chain) => this.take(chain));
  }

  cancel(reason: unknown): void {
    this.interruption?.abort(reason);
  }

  onGranted(entry: ContextHold): void {
    this.stopLooking();
    if (this.awaiting.every((level) => level === undefined)) return this.outcome.onGranted(entry);
    // While the call waited for its turn or for Redis, its holder may have given up on it and gone on.
    this.look((chain) => {
      const levels = this.awaiting.map(firstFindable);
      const isAwaited = levels.every((level) => findAwaiting(level, chain) === level);
      if (isAwaited) return this.outcome.onGranted(entry);
      // A loss reaches the holder through its signal.
      entry.release().catch(() => undefined);
      this.take(chain);
    });
  }

  onBusy(): void {
    this.stopLooking();
    if (this.unawaited.length === 0) return this.outcome.onBusy();
    this.look((chain) => (this.isNewlyAwaited(chain) ? this.take(chain) : this.outcome.onBusy()));
  }

  onFailed(error: unknown): void {
    this.stopLooking();
    if (error === REENTERS_INSTEAD) this.start();
    else this.outcome.onFailed(error);
  }

  private get timers(): Timers {
    return this.lock.holds.calls.timers;
  }

  /** The holds that it has started under, and that are in its way. */
  private get unawaited(): ContextHold[] {
    return this.stacks.flatMap((stack, index) => {
      const level = firstFindable(stack);
      return level === undefined || level === firstFindable(this.awaiting[index]) ? [] : level.hold;
    });
  }

  private look(report: (chain: AwaitChain) => void): void {
    for (const stack of this.stacks) nameHolders(stack);
    readAwaitChain(this.timers.clock, this.terms.resolver as Resolver, report);
  }

  private isNewlyAwaited(chain: AwaitChain): boolean {
    return this.stacks.some((stack, index) => {
      const known = firstFindable(this.awaiting[index])?.hold.serial ?? 0;
      return (findAwaiting(stack, chain)?.hold.serial ?? 0) > known;
    });
  }

  private take(chain: AwaitChain): void {
    const { given } = this;
    this.awaiting = this.stacks.map((stack) => findAwaiting(stack, chain));
    let holds = given?.holds;
    for (const level of this.awaiting) {
      if (level !== undefined && !isCoveredBy(given, level.hold)) holds = withStack(holds, level);
    }
    const context = holds && { thread: undefined, holds, calls: undefined };
    const { unawaited } = this;
    for (const hold of unawaited) hold.hasStrangers = true;
    const terms = unawaited.length > 0 ? this.interruptibleTerms() : this.terms;
    this.scope.runInAsyncScope(() => this.lock.take(terms, context, this));
  }

  private interruptibleTerms(): Terms {
    const { terms } = this;
    if (terms.wait === 0 || terms.signal?.aborted) return terms;
    const interruption = (this.interruption = new AbortController());
    watchAbort(terms.signal, this);
    this.lookLater(interruption);
    // It may yet turn out to be a re-entry, which must not be refused for those that wait for its holder.
    return { ...terms, signal: interruption.signal, maxWaiters: Infinity };
  }

  private lookLater(interruption: AbortController): void {
    const { timers, giveUpAt } = this;
    const left = giveUpAt - timers.now();
    this.nextLook = timers.after(left > 0 ? Math.min(this.pause, left) : this.pause, () => {
      this.look((chain) => interruption === this.interruption && this.review(interruption, chain));
    });
    this.pause = Math.min(2 * this.pause, LONGEST_PAUSE);
  }

  private review(interruption: AbortController, chain: AwaitChain): void {
    if (this.isNewlyAwaited(chain)) return interruption.abort(REENTERS_INSTEAD);
    const { unawaited } = this;
    const isOverdue = this.timers.now() >= this.giveUpAt && unawaited.some(mayWaitForCall);
    // Checking a hold can reveal its loss, whose listeners may end this very call.
    if (interruption !== this.interruption) return;
    if (isOverdue) interruption.abort(this.deadlock());
    else if (unawaited.length > 0) this.lookLater(interruption);
  }

  private stopLooking(): void {
    if (this.interruption === undefined) return;
    this.interruption = undefined;
    if (this.nextLook !== undefined) this.timers.cancel(this.nextLook);
    unwatchAbort(this.terms.signal, this);
  }

  private deadlock(): LeaseholdError {
    const { name } = this.lock;
    const message = `A call with no wait has waited ${LONGEST_WAIT_FOR_OWN_HOLDER / 1_000} s for ${quote(name)}.`;
    return new LeaseholdError('DEADLOCK', message + hiddenLinkAdvice(), name);
  }
}
