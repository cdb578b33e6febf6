import { inspect } from 'node:util';
import type { Hold } from '../api/locks.js';
import type { TimeUnit } from '../api/time-unit.js';
import type { ContextHold } from '../context/context-hold.js';
import { checkFixedLease } from '../api/options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../api/options/surplus.js';
import { checkUnit } from '../api/options/units.js';

/** The face of a hold. It keeps the engine, and so the password, out of logs and out of reach. */
export class HoldHandle implements Hold {
  readonly #entry: ContextHold;
  readonly #signal: AbortSignal | undefined;

  /** `signal` stands in for the hold's own, and must abort when that does. */
  constructor(entry: ContextHold, signal?: AbortSignal) {
    this.#entry = entry;
    this.#signal = signal;
  }

  /** What is behind a hold, if the value is one. */
  static entryOf(value: unknown): ContextHold | undefined {
    return typeof value === 'object' && value !== null && #entry in value
      ? value.#entry
      : undefined;
  }

  get name(): string {
    return this.#entry.name;
  }

  get owner(): string {
    return this.#entry.owner;
  }

  get token(): number | undefined {
    return this.#entry.token;
  }

  // These two look at the clock and tell of a loss at once: under a blocked loop no timer would.
  get signal(): AbortSignal {
    this.#entry.check();
    return this.#signal ?? this.#entry.signal;
  }

  get isValid(): boolean {
    this.#entry.listenForLoss();
    return this.#entry.check();
  }

  async extend(ms: number, unit?: TimeUnit): Promise<void> {
    const { name } = this;
    return this.#entry.extend(checkFixedLease(ms, 'ms', name, checkUnit(unit, name)));
  }

  async handOff(ms: number, unit?: TimeUnit): Promise<string> {
    const { name } = this;
    return this.#entry.handOff(checkFixedLease(ms, 'ms', name, checkUnit(unit, name)));
  }

  release(): Promise<void> {
    return this.#entry.release();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#entry.release();
  }

  [inspect.custom](): object {
    return { name: this.name, owner: this.owner, token: this.token, isValid: this.#entry.check() };
  }
}

rejectSurplus(HoldHandle, { extend: 2, handOff: 2 });
warnOfSurplus(HoldHandle, { release: 0 });

export function handleOf(entry: ContextHold): Hold {
  return (entry.handle ??= new HoldHandle(entry));
}
