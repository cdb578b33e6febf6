import type { Hold, Lock, Lockable, LockOptions } from '@leasehold/core';
import { type Call, codeOf, type Ticket } from '../ledger/call.js';
import type { Held } from '../ledger/held.js';
import type { Resource } from '../ledger/resource.js';
import { recordHold, useHold } from './holding.js';
import type { Task } from './task.js';

type LetGo = (release: () => Promise<void>) => Promise<void>;

/** Uses a hold. The caller lets go, since `unlock()` is refused to a callee whose own call has failed. */
type Body = (hold: Hold) => Promise<LetGo>;

/** A way to call the API. It runs `body` in the flow that has the hold, unless it stays busy. */
export type Form = (options: LockOptions, body: Body) => Promise<unknown>;

export interface Target {
  readonly name: string;
  readonly resources: readonly Resource[];
  readonly weight: number;
  readonly forms: Readonly<Record<string, Form>>;
  /** Whether it is a lock, and so takes `minHold` and can be re-entered. */
  readonly isLock: boolean;
  /** Something else that its holder may take too, as a writer may read. */
  readonly alsoAllows?: Target;
  /** What its holder does first that only this primitive offers. */
  readonly alsoDoes?: (hold: Hold, held: Held) => Promise<void>;
  /** How its holder lets go of the outermost level, if not by a release. */
  readonly letsGo?: (hold: Hold, held: Held, release: () => Promise<void>) => Promise<void>;
  /** What to claim it with. */
  readonly ticket?: Ticket;
}

const DEEPEST_REENTRY = 2;

export async function useAndRelease(hold: Hold, body: Body): Promise<void> {
  const letGo = await body(hold);
  await letGo(() => hold.release());
}

export function lockTarget(lock: Lockable, resources: readonly Resource[], weight = 1): Target {
  const forms: Record<string, Form> = {
    withLock: (options, body) => lock.withLock((hold) => useAndRelease(hold, body), options),
    async lock(options, body) {
      const hold = await lock.lock(options);
      await useAndRelease(hold, body);
    },
    async tryLock(options, body) {
      if (!(await lock.tryLock(options))) return;
      const letGo = await body(lock.hold as Hold);
      await letGo(() => lock.unlock());
    },
  };
  return { name: lock.name, resources, weight, forms, isLock: true };
}

/** Takes a target, uses it and lets go, all in one of the ways that the plan allows. */
export async function takeTurn(task: Task, target: Target, outer: Hold[] = []): Promise<void> {
  const { ledger, plan } = task.world;
  const { resources, weight, isLock } = target;
  // A flow that waits without end under a hold could deadlock by its own fault.
  const options: LockOptions = { ...task.patience(outer.length > 0) };
  if (task.tends('fixed leases', 0.4)) options.lease = task.lease();
  if (isLock && task.tends('minHold', 0.1)) options.minHold = task.random.between(1, 400);
  task.hasMinHold ||= options.minHold !== undefined;
  Object.assign(options, task.limits(options.lease === undefined));
  const ticket = outer.length === 0 ? target.ticket : undefined;
  if (ticket !== undefined) {
    options.ticket = ticket.text;
    ticket.attempts++;
  }
  const [formName, form] = task.random.pick(Object.entries(target.forms));
  const label = `${formName}(${target.name}, ${ticket ? 'ticket, ' : ''}${describe({ ...options, weight })})`;
  if (outer.length > 0 && plan.settings.reentry === 'explicit') options.hold = outer.at(-1);

  const { wait = 0, signal, lease, maxStall, maxHold } = options;
  const isBranch = outer.length > 0 && plan.habits.includes('branches');
  const call: Call = ledger.begin({
    thread: task,
    label,
    resources,
    wait,
    weight,
    signal,
    isBranch,
    lease,
    maxStall,
    maxHold,
    minHold: options.minHold,
    lacksWorker: () => lease === undefined && task.lacksWorker(maxStall),
    ticket,
  });
  const body: Body = async (hold) => {
    const held = recordHold(task, call, hold, lease === undefined);
    // If a fault has blocked the loop as the hold began, this code must not go on until that ends.
    if (task.process.state === 'paused') await task.process.sleep(0);
    if (isLock && outer.length < DEEPEST_REENTRY && task.tends('re-entry', 0.3)) {
      const inner = task.random.pick([target, target.alsoAllows ?? target]);
      const branches = task.tends('branches', 0.5) ? [inner, inner] : [inner];
      await Promise.all(branches.map((each) => takeTurn(task, each, [...outer, hold])));
    }
    await target.alsoDoes?.(hold, held);
    await useHold(task, hold, held);
    const mayAbandon = lease !== undefined && formName === 'lock' && outer.length === 0;
    return async (release) => {
      if (mayAbandon && task.tends('abandoned leases', 0.15)) return;
      if (target.letsGo && outer.length === 0) return target.letsGo(hold, held, release);
      await ledger.release(held, release);
    };
  };
  try {
    await form(options, body);
    ledger.end(call, 'busy');
  } catch (error) {
    if (!ledger.calls.has(call) && codeOf(error) !== 'LOCK_LOST') throw error;
    ledger.end(call, codeOf(error) === 'LOCK_TIMEOUT' ? 'busy' : { error });
  }
}

/** A turn at a single lock, which now and then is forced open instead. */
export async function takeOrForce(task: Task, lock: Lock, target: Target): Promise<void> {
  if (!task.tends('forceUnlock', 0.05)) return takeTurn(task, target);
  await task.perform(`forceUnlock(${lock.name})`, target.resources, () => lock.forceUnlock());
}

/** The numbers among a call's options, for its label. */
export function describe(options: object): string {
  const numbers = Object.entries(options).filter(([, value]) => typeof value === 'number');
  return numbers.map((pair) => pair.join(' ')).join(', ');
}
