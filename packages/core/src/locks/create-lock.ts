import { checkFlag, checkOptions, checkTtl, invalid } from '../arguments/checks.js';
import type { Engine } from '../engine/engine.js';
import { FencedNamedLock } from './fenced-lock.js';
import { Mutex, type MutexTraits } from './mutex.js';
import { NamedLock } from './named-lock.js';
import type { Lock } from './types.js';

const PLAIN: MutexTraits = { reentrant: true, fenced: false, tokenTtl: 0, spins: false };
const KIND_OPTIONS = ['fenced', 'reentrant', 'tokenTtl'] as const;

function traitsOf(name: string, options: unknown, preset: Partial<MutexTraits> = {}): MutexTraits {
  const given = checkOptions(
    options,
    KIND_OPTIONS.filter((option) => !(option in preset)),
    name,
  );
  const traits = {
    ...PLAIN,
    reentrant: checkFlag(given.reentrant, 'reentrant', name) ?? true,
    fenced: checkFlag(given.fenced, 'fenced', name) ?? false,
    tokenTtl: checkTtl(given.tokenTtl, 'tokenTtl', name),
    ...preset,
  };
  if (traits.tokenTtl > 0 && !traits.fenced) throw invalid('tokenTtl needs `fenced: true`.', name);
  return traits;
}

/** `preset` holds what the factory's own name settles, which its options then may not. */
export function createLock(
  engine: Engine,
  name: string,
  options: unknown,
  preset?: Partial<MutexTraits>,
): Lock {
  const traits =
    options === undefined && preset === undefined ? PLAIN : traitsOf(name, options, preset);
  const mutex = new Mutex(engine, name, traits);
  return traits.fenced ? new FencedNamedLock(mutex) : new NamedLock(mutex);
}
