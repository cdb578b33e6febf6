import { lockTimeout } from '../../api/errors.js';
import type { Hold } from '../../api/locks.js';
import type { HoldEntry } from '../../lease/hold-entry.js';
import type { Terms } from '../../line/terms.js';
import { termsFromOptions, WAIT_OPTIONS } from '../../lock/arguments.js';
import { takeForCaller } from '../../lock/call-under-hold.js';
import type { LockParts } from '../../lock/lock-resource.js';
import { handleOf } from '../../lock/hold-handle.js';
import { runThenRelease } from '../../lock/run-then-release.js';
import { holdersInTime } from '../../lock/holders-in-time.js';
import { checkFunction, checkText, checkTtl, mustBe } from '../../api/options/checks.js';
import { rejectSurplus } from '../../api/options/surplus.js';
import { TASK_OPTIONS } from '../../api/options/task.js';
import { Operation, yesOrNo } from '../../redis/protocol/operation.js';
import { FlightClaim } from './flight-claim.js';
import { flightKeys, lingerOf, script } from './flight-script.js';
import { decodeResult, encodeResult } from './result-text.js';
import type { AsJson, SingleFlight, SingleFlightOptions } from './types.js';

const OPTIONS = ['keep', ...WAIT_OPTIONS, ...TASK_OPTIONS];

function checkKeep(keep: unknown, name: string): number {
  if (typeof keep === 'number' && keep < 0) mustBe('keep', '0 or more', keep, name);
  return checkTtl(keep, 'keep', name);
}

export class Flight implements SingleFlight {
  readonly #parts: LockParts;

  constructor(
    parts: LockParts,
    readonly name: string,
  ) {
    this.#parts = parts;
    checkText(name, 'name');
  }

  async run<T>(fn: (hold: Hold) => T, options?: SingleFlightOptions): Promise<AsJson<Awaited<T>>> {
    const { name } = this;
    const { holds } = this.#parts;
    checkFunction(fn, 'fn', name);
    const terms = termsFromOptions({ name, clock: holds.clock }, options, Infinity, OPTIONS);
    const claim = new FlightClaim(this.#parts, name, checkKeep(options?.keep, name));
    const entry = await this.#join(claim, terms);
    const text = entry === undefined ? claim.received : await this.#fly(fn, claim, entry);
    if (text === undefined) throw lockTimeout(name, terms.wait, await holdersInTime(claim, terms));
    return decodeResult(text, name) as AsJson<Awaited<T>>;
  }

  forget(): Promise<boolean> {
    const { name } = this;
    const { names, transport } = this.#parts;
    const keys = flightKeys(names.keysOf(name));
    const operation = new Operation(script, 'forget', name, keys, [lingerOf(transport)]);
    // A failover that undid it would bring the old result back.
    return transport.call(operation.giving(yesOrNo).replicated());
  }

  /** Resolves with the hold if it is this call that is to run. */
  #join(claim: FlightClaim, terms: Terms): Promise<HoldEntry | undefined> {
    return new Promise((resolve, reject) => {
      terms.resolver = resolve;
      takeForCaller(claim, terms, {
        onGranted: (entry) => resolve(entry as HoldEntry),
        onBusy: () => resolve(undefined),
        onFailed: reject,
      });
    });
  }

  async #fly(fn: (hold: Hold) => unknown, claim: FlightClaim, entry: HoldEntry): Promise<string> {
    const { events, isExplicit } = this.#parts.holds;
    entry.scoped = true;
    // Code that ran since the grant may have outlasted the lease. The release then rejects.
    if (!entry.check()) await entry.release();
    const start = async (): Promise<string> => {
      const text = encodeResult(await fn(handleOf(entry)), this.name);
      // Work that was told to stop may have returned half a result.
      if (entry.check()) claim.produced = text;
      return text;
    };
    return runThenRelease(start, entry, isExplicit, events);
  }
}

rejectSurplus(Flight, { run: 2, forget: 0 });
