import { AsyncLocalStorage } from 'node:async_hooks';
import { LeaseholdError } from '../api/errors.js';
import type { Hold, Lockable, LockKindOptions, LockOptions } from '../api/locks.js';
import type { Client } from './client.js';
import { currentContext } from '../context/context.js';
import { system } from '../redis/drivers/system.js';
import { termsFromOptions } from '../lock/arguments.js';
import { ScopedLock } from '../lock/scoped-lock.js';
import {
  checkFunction,
  checkOptions,
  checkText,
  invalid,
  isRecord,
  mustBe,
} from '../api/options/checks.js';
import { TASK_OPTIONS } from '../api/options/task.js';
import type { TokenLock } from '../primitives/token-lock/types.js';
import { ofAnyCopy, ofFirstCopy } from '../util/copies.js';

/** The options of {@link Locked}. Times are milliseconds. */
export interface LockedOptions<This = unknown, Args extends unknown[] = []> extends Omit<
  LockOptions,
  'signal' | 'hold' | 'ticket' | 'note'
> {
  /**
   * The client, or a function that is given the method's object at each call and returns the
   * client. The default is that object's `leasehold` property.
   */
  client?: Client | ((self: This) => Client);
  /** What sort of lock a name stands for, as in `getLock`. */
  kind?: LockKindOptions;
  /** Picks the hold to re-enter, if any, out of the method's arguments. */
  hold?: (this: This, ...args: Args) => Hold | undefined;
  /** Text for whoever inspects the lock, or a function of the method's arguments that gives it. */
  note?: string | ((this: This, ...args: Args) => string | undefined);
}

/** Fits a method that returns a promise, and whose first parameters are `Args`. */
export interface LockedDecorator<This, Args extends unknown[]> {
  /** As a standard decorator. */
  <Self extends This, All extends [...Args, ...unknown[]]>(
    method: (this: Self, ...args: All) => Promise<unknown>,
    context: { readonly kind: 'method' },
  ): void;
  /** Under `experimentalDecorators`. */
  <All extends [...Args, ...unknown[]]>(
    target: This,
    key: string | symbol,
    descriptor: { value?: (...args: All) => Promise<unknown> },
  ): void;
}

type Method = (this: unknown, ...args: unknown[]) => unknown;

const LOCKED_OPTIONS = [
  'client',
  'kind',
  'wait',
  'maxWaiters',
  'lease',
  'minHold',
  'hold',
  ...TASK_OPTIONS,
] as const;

const innermostCall = ofAnyCopy(
  'innermost @Locked call',
  () => new AsyncLocalStorage<{ readonly hold: Hold | undefined }>(),
);
const firstLocked = ofFirstCopy('Locked', Locked);

/**
 * Runs a method under a lock, as `withLock` does. It works as a standard decorator and under
 * `experimentalDecorators`.
 *
 * @param name The lock's name, or a function of the method's arguments that gives a name or a lock.
 */
export function Locked<This = unknown, Args extends unknown[] = []>(
  name: string | ((this: This, ...args: Args) => string | Lockable | TokenLock),
  options?: LockedOptions<This, Args>,
): LockedDecorator<This, Args> {
  if (firstLocked !== Locked) return firstLocked(name, options);
  if (typeof name !== 'function') checkText(name, 'name');
  checkOptions(options, LOCKED_OPTIONS);
  const { client, kind, hold, note, ...lockOptions } = options ?? {};
  if (client !== undefined && typeof client !== 'function') checkClient(client, 'client');
  if (kind !== undefined && !isRecord(kind)) mustBe('kind', 'an object', kind);
  if (hold !== undefined) checkFunction(hold, 'hold');
  // Bad times are refused as the class loads, rather than at some later call.
  const fixed = { ...lockOptions, note: typeof note === 'function' ? undefined : note };
  termsFromOptions({ name: '@Locked', clock: system.clock }, fixed, 0);

  function clientOf(self: This): Client {
    if (typeof client === 'function') return checkClient(client(self), 'the result of client');
    const { leasehold } = (self ?? {}) as { leasehold?: unknown };
    return client ?? checkClient(leasehold, 'Without the client option of @Locked, this.leasehold');
  }

  function lockFor(self: This, args: Args): Lockable | TokenLock {
    const target = typeof name === 'function' ? name.apply(self, args) : name;
    // Recognise a lock by its method, since it may come from another version of this package.
    if (typeof (target as Partial<Lockable>)?.withLock === 'function') return target as Lockable;
    return clientOf(self).getLock(target as string, kind);
  }

  return methodDecorator(
    (method) =>
      async function (...args) {
        const lock = lockFor(this as This, args as Args);
        const given = hold?.apply(this as This, args as Args);
        const text = typeof note === 'function' ? note.apply(this as This, args as Args) : note;
        return lock.withLock((own) => runAsInnermost(lock, own, () => method.apply(this, args)), {
          ...lockOptions,
          hold: given,
          note: text,
        });
      },
  );
}

// eslint-disable-next-line @typescript-eslint/no-namespace -- an assigned property would lose its doc comment
export namespace Locked {
  /** The hold of the innermost `@Locked` call in progress. Without one, throws `LOCK_NOT_HELD`. */
  export function hold(): Hold {
    const current = innermostCall.getStore()?.hold;
    if (current !== undefined) return current;
    const message = 'This thread is in no @Locked method. Call Locked.hold() only while one runs.';
    throw new LeaseholdError('LOCK_NOT_HELD', message);
  }
}

async function runAsInnermost(
  lock: Lockable | TokenLock,
  hold: Hold,
  method: () => unknown,
): Promise<unknown> {
  // Store the lock and not the hold, so that `lock.hold` applies the thread rules to each reader.
  if (!ScopedLock.acquirableOf(lock)?.isExplicit) return innermostCall.run(lock, method);
  const thread = currentContext()?.thread;
  let hasEnded = false;
  const call = {
    get hold() {
      return hasEnded || currentContext()?.thread !== thread ? undefined : hold;
    },
  };
  try {
    return await innermostCall.run(call, method);
  } finally {
    hasEnded = true;
  }
}

// Recognise a client by its method, because a test may inject a double.
function checkClient(value: unknown, argument: string): Client {
  if (isRecord(value) && typeof value.getLock === 'function') return value as unknown as Client;
  return mustBe(argument, 'a client from createClient()', value);
}

/** Makes a decorator for both calling conventions out of a function that wraps a method. */
function methodDecorator(wrap: (method: Method) => Method) {
  function replace(method: unknown): Method {
    if (typeof method !== 'function') throw invalid('@Locked can decorate only a method.');
    const wrapper = Object.defineProperties(wrap(method as Method), {
      name: { value: method.name },
      length: { value: method.length },
    });
    // Reflect metadata is inherited, so what earlier decorators recorded, such as a route, is kept.
    return Object.setPrototypeOf(wrapper, method) as Method;
  }

  return (target: unknown, context: unknown, descriptor?: { value?: unknown }): unknown => {
    if (isRecord(context)) return replace(context.kind === 'method' ? target : undefined);
    return { ...descriptor, value: replace(descriptor?.value) };
  };
}
