import type { Clock } from '@leasehold/watchdog';
import type { ContextHold } from '../context/context-hold.js';
import { Terms } from '../line/terms.js';
import {
  checkLease,
  checkOptions,
  checkSignal,
  checkTime,
  checkTtl,
  invalid,
  mustBe,
  numberIn,
} from '../api/options/checks.js';
import { checkNoSurplus } from '../api/options/surplus.js';
import { checkTask, TASK_OPTIONS } from '../api/options/task.js';
import { checkUnit, isTimeUnit } from '../api/options/units.js';
import { HoldHandle } from './hold-handle.js';

/** What a call is made on. */
export interface Callee {
  readonly name: string;
  readonly clock: Pick<Clock, 'now'>;
}

/** The options of every call that can queue. */
export const WAIT_OPTIONS = ['wait', 'signal', 'maxWaiters'] as const;
const LOCK_OPTIONS = [...WAIT_OPTIONS, 'lease', 'minHold', 'hold', 'ticket', ...TASK_OPTIONS];

function checkHold(hold: unknown, name: string): ContextHold | undefined {
  if (hold === undefined) return undefined;
  return HoldHandle.entryOf(hold) ?? mustBe('hold', 'a Hold from lock() or withLock()', hold, name);
}

export function checkMaxWaiters(given: unknown, name: string): number {
  const count = numberIn(given);
  if (count === Infinity || (Number.isInteger(count) && (count as number) > 0))
    return count as number;
  return mustBe('maxWaiters', 'a whole number, at least 1 (for none, give wait: 0)', given, name);
}

function checkTicket(ticket: unknown, hold: unknown, name: string): string {
  if (hold !== undefined) throw invalid('Give either ticket or hold, not both.', name);
  if (typeof ticket === 'string') return ticket;
  return mustBe('ticket', 'the string that handOff() gave', ticket, name);
}

/** The terms in an options object that may have only the `known` keys. */
export function termsFromOptions(
  { name, clock }: Callee,
  options: unknown,
  defaultWait: number,
  known: readonly string[] = LOCK_OPTIONS,
): Terms {
  const given = checkOptions(options, known, name);
  const { wait, lease, signal, minHold, hold, maxWaiters } = given;
  const leastTtl = checkTtl(minHold, 'minHold', name);
  // A call that waited out another's minHold would run the same tick again. A claim has no rival.
  const guardsTick = leastTtl > 0 && !('ticket' in given);
  const usualWait = guardsTick ? 0 : defaultWait;
  const terms = new Terms(
    clock,
    wait === undefined ? usualWait : checkTime(wait, 'wait', name),
    checkLease(lease, 'lease', name),
    checkSignal(signal, name),
    leastTtl,
    leastTtl,
    checkHold(hold, name),
  );
  if (wait !== undefined) terms.hasNoWait = false;
  if (maxWaiters !== undefined) terms.maxWaiters = checkMaxWaiters(maxWaiters, name);
  terms.task = checkTask(given, terms.lease, name);
  // A ticket that went missing on its way must not turn a claim into a plain wait.
  if ('ticket' in given) terms.ticket = checkTicket(given.ticket, hold, name);
  return terms;
}

/** Whether a call has the `(options)` form. */
export function takesOptions(name: string, args: readonly unknown[]): boolean {
  if (typeof args[0] !== 'object' || args[0] === null) return false;
  if (args[1] !== undefined || args[2] !== undefined)
    throw invalid('options must be the only argument.', name);
  return true;
}

/** `(wait?, lease?, unit?)`, `(wait, unit)` or `(options)`. */
export function tryLockTerms(
  callee: Callee,
  args: readonly unknown[],
  known?: readonly string[],
): Terms {
  const { name, clock } = callee;
  if (takesOptions(name, args)) return termsFromOptions(callee, args[0], 0, known);
  checkNoSurplus('A call that tries to acquire', args, 3, name);
  const skipsLease = args[2] === undefined && isTimeUnit(args[1]);
  const unit = checkUnit(args[skipsLease ? 1 : 2], name);
  const wait = checkTime(args[0], 'wait', name, unit);
  const terms = new Terms(clock, wait, skipsLease ? 0 : checkLease(args[1], 'lease', name, unit));
  terms.hasNoWait = false;
  return terms;
}

/** `(lease?, unit?)` or `(options)`. */
export function lockTerms(
  callee: Callee,
  args: readonly unknown[],
  known?: readonly string[],
): Terms {
  const { name, clock } = callee;
  if (takesOptions(name, args)) return termsFromOptions(callee, args[0], Infinity, known);
  checkNoSurplus('A call that acquires', args, 2, name);
  return new Terms(clock, Infinity, checkLease(args[0], 'lease', name, checkUnit(args[1], name)));
}
