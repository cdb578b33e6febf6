import type { Lock } from '../../api/locks.js';
import type { LockParts } from '../../lock/lock-resource.js';
import { NamedLock } from '../../lock/named-lock.js';
import { checkFlag, checkOptions, checkTtl, invalid } from '../../api/options/checks.js';
import { FencedNamedLock } from './fenced-lock.js';
import { Mutex, type MutexTraits } from './mutex.js';

const PLAIN: MutexTraits = {
  fair: false,
  reentrant: true,
  fenced: false,
  tokenTtl: 0,
  spins: false,
  isElection: false,
};
const KIND_OPTIONS = ['fair', 'fenced', 'reentrant', 'tokenTtl'] as const;

function traitsOf(name: string, options: unknown, preset: Partial<MutexTraits> = {}): MutexTraits {
  const given = checkOptions(
    options,
    KIND_OPTIONS.filter((option) => !(option in preset)),
    name,
  );
  const traits = {
    ...PLAIN,
    fair: checkFlag(given.fair, 'fair', name) ?? false,
    reentrant: checkFlag(given.reentrant, 'reentrant', name) ?? true,
    fenced: checkFlag(given.fenced, 'fenced', name) ?? false,
    tokenTtl: checkTtl(given.tokenTtl, 'tokenTtl', name),
    ...preset,
  };
  if (traits.tokenTtl > 0 && !traits.fenced) throw invalid('tokenTtl needs `fenced: true`.', name);
  if (traits.fair && traits.spins) {
    throw invalid('A spin lock cannot be `fair`: a queue needs pub/sub. Use getFairLock.', name);
  }
  return traits;
}

/** `preset` holds what the factory's own name settles, which its options then may not. */
export function createLock(
  parts: LockParts,
  name: string,
  options: unknown,
  preset?: Partial<MutexTraits>,
): Lock {
  const traits =
    options === undefined && preset === undefined ? PLAIN : traitsOf(name, options, preset);
  const mutex = new Mutex(parts, name, traits);
  return traits.fenced ? new FencedNamedLock(mutex) : new NamedLock(mutex);
}
