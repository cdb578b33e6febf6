import type { LeaseholdError } from '../api/errors.js';
import { checkText } from '../api/options/checks.js';
import { Directory } from './directory.js';
import { inspectLock } from './inspect.js';
import { lockKeys } from './lock-keys.js';
import type { InspectionParts } from './script.js';
import type { LockInfo } from './types.js';

/** A key may have turned into other data since the scan, or may not be a valid lock name. */
function skipIfNoLock(error: LeaseholdError): undefined {
  if (error.code !== 'KEY_CONFLICT' && error.code !== 'INVALID_ARGUMENT') throw error;
}

export async function* listLocks(parts: InspectionParts, pattern = '*'): AsyncIterable<LockInfo> {
  const { transport } = parts;
  const seen = new Set<string>();
  for await (const keys of lockKeys(parts, checkText(pattern, 'pattern'))) {
    const directory = new Directory(transport);
    const locks = keys
      .filter((key) => !seen.has(key) && seen.add(key))
      .map((key) =>
        inspectLock(parts, key.slice(transport.connection.keyPrefix.length), directory),
      );
    for (const lock of await Promise.all(locks.map((each) => each.catch(skipIfNoLock))))
      if (lock?.isLocked) yield lock;
  }
}
