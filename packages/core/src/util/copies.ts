// A process can load this package more than once, as Next.js does for each of its bundles. Copies of
// one version hand their work to the first, so that they share threads, holds and the worker.
/* eslint-disable no-restricted-globals -- Jest gives each test file a global of its own, and so a first copy. */

/** A test keeps this equal to the version in package.json. */
export const VERSION = '0.2.0';

function once<T>(key: string, make: () => T): T {
  const registry = globalThis as Record<symbol, T | undefined>;
  return (registry[Symbol.for(key)] ??= make());
}

/** What the first copy of this version has under a name. */
export function ofFirstCopy<T>(name: string, own: T): T {
  return once(`leasehold@${VERSION} ${name}`, () => own);
}

/** The same among all versions, which must therefore agree on its shape. */
export function ofAnyCopy<T>(name: string, make: () => T): T {
  return once(`leasehold ${name}`, make);
}
