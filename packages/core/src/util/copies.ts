// A process can load this package more than once, as Next.js does for each of its bundles. Copies of
// one version hand their work to the first, so that they share threads, holds and the worker.
/* eslint-disable no-restricted-globals -- Jest gives each test file a global of its own, and so a first copy. */

/** A test keeps this equal to the version in package.json. */
export const VERSION = '0.2.0';

function once<T>(key: string, make: () => T): T {
  const registry = globalThis as Record<symbol, T | undefined>;
  return (registry[Symbol.for(key)] ??= make());
}

/** Returns what the first copy of this version registered under a name. That may be `own`. */
export function ofFirstCopy<T>(name: string, own: T): T {
  return once(`leasehold@${VERSION} ${name}`, () => own);
}

/**
 * Like `ofFirstCopy`, but shared by all versions, which must therefore agree on the value's shape.
 */
export function ofAnyCopy<T>(name: string, make: () => T): T {
  return once(`leasehold ${name}`, make);
}
