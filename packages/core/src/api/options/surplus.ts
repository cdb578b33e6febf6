// Guards methods against extra arguments. The caller meant them to do something, such as set a
// lease, so ignoring them silently would be unsafe.
import type { LeaseholdError } from '../errors.js';
import { invalid } from './checks.js';

type Method = (this: { name?: string }, ...args: unknown[]) => unknown;

/** How many arguments each of a class's methods takes at most. */
type Counts<T> = { readonly [Key in keyof T]?: number };

const warned = new Set<string>();

/** `forEach` and `map` add an index and the array. */
export function isFromArrayMethod(args: readonly unknown[]): boolean {
  return args.length === 3 && typeof args[1] === 'number' && Array.isArray(args[2]);
}

function hasSurplus(args: readonly unknown[], most: number): boolean {
  if (args.length <= most || isFromArrayMethod(args)) return false;
  return args.slice(most).some((each) => each !== undefined);
}

function complaint(method: string, most: number): string {
  const takes = most === 0 ? 'no argument' : `at most ${most} argument${most === 1 ? '' : 's'}`;
  return `${method} takes ${takes}, but was given more.`;
}

export function checkNoSurplus(
  method: string,
  args: readonly unknown[],
  most: number,
  lockName?: string,
): void {
  if (hasSurplus(args, most)) throw invalid(complaint(method, most), lockName);
}

/** Wraps the methods. On extra arguments, `onSurplus` decides whether the call still goes ahead. */
function guard<T>(
  type: { prototype: T },
  counts: Counts<T>,
  onSurplus: (error: LeaseholdError, call: () => unknown) => unknown,
): void {
  const methods = type.prototype as Record<string, Method>;
  for (const [name, most] of Object.entries(counts) as [string, number][]) {
    const method = methods[name] as Method;
    // This must not be async, since the follower needs the caller to await the lock call's own
    // promise.
    const guarded: Method = function (...args) {
      if (!hasSurplus(args, most)) return method.apply(this, args);
      return onSurplus(invalid(complaint(`${name}()`, most), this.name), () =>
        method.apply(this, args),
      );
    };
    methods[name] = Object.defineProperty(guarded, 'name', { value: name });
  }
}

/** For methods that return a promise. */
export function rejectSurplus<T>(type: { prototype: T }, counts: Counts<T>): void {
  guard(type, counts, (error) => Promise.reject(error));
}

export function throwOnSurplus<T>(type: { prototype: T }, counts: Counts<T>): void {
  guard(type, counts, (error) => {
    throw error;
  });
}

/** For methods that serve as callbacks, or whose refusal would leave something held. */
export function warnOfSurplus<T>(type: { prototype: T }, counts: Counts<T>): void {
  guard(type, counts, ({ message }, call) => {
    const code = 'LEASEHOLD_UNUSED_ARGUMENT';
    if (!warned.has(message)) process.emitWarning(message, { type: 'LeaseholdWarning', code });
    warned.add(message);
    return call();
  });
}
