import { clientClosed, isLoss, isOutOfSpace, LeaseholdError } from '../api/errors.js';
import type { Hold, Lock, TaskOptions } from '../api/locks.js';
import type { ContextHold } from '../context/context-hold.js';
import { detach } from '../context/context.js';
import { runNeutral } from '../context/neutral.js';
import type { LockParts } from '../lock/lock-resource.js';
import { HoldHandle } from '../lock/hold-handle.js';
import { checkFlag, checkFunction, checkOptions, checkSignal } from '../api/options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../api/options/surplus.js';
import { TASK_OPTIONS } from '../api/options/task.js';
import { createLock } from '../primitives/mutex/create-lock.js';
import type { Keys } from '../redis/protocol/keys.js';
import { Operation } from '../redis/protocol/operation.js';
import { Script } from '../redis/protocol/script.js';
import { unwatchAbort, watchAbort } from '../util/abort-watch.js';
import leaderLua from './leader.lua.js';

/** The options of one candidacy. */
export interface LeaderElectionOptions extends TaskOptions {
  /**
   * Ends the candidacy, with the signal's reason. A leader hears of it through its hold's signal,
   * and keeps the lead until its function has settled.
   */
  signal?: AbortSignal;
  /** Gives each term a higher `hold.token`, as a fenced lock does. The default is false. */
  fenced?: boolean;
}

/** Keeps one candidate at a time running as leader. Safe to share: each `run` is a candidate. */
export interface LeaderElection {
  /** The name, without any key prefix. */
  readonly name: string;
  /**
   * Campaigns, and runs `fn` as leader. If the lead is lost, `hold.signal` aborts, and once `fn` has
   * settled it campaigns again. If `fn` settles while it leads, it resigns and settles as `fn` did.
   * It outlasts outages, a Redis that is not up yet, and passing refusals.
   * Rejects with the reason of `options.signal`, or with `CLIENT_CLOSED`, when those end it.
   * `close({ drain })` tells a leader as that signal does.
   */
  run<T>(fn: (hold: Hold) => T, options?: LeaderElectionOptions): Promise<Awaited<T>>;
  /** The leader's `hold.owner`, or `null` if there is none. */
  getLeader(): Promise<string | null>;
}

const script = new Script(leaderLua);

/** Runs `fn` with a view of `hold` whose signal also aborts with `stop`. */
async function lead<T>(fn: (hold: Hold) => T, hold: Hold, stop: AbortSignal): Promise<T> {
  stop.throwIfAborted();
  const either = new AbortController();
  const relay = { cancel: (reason: unknown) => runNeutral(() => either.abort(reason)) };
  const sources = [hold.signal, stop];
  for (const source of sources) {
    if (source.aborted) relay.cancel(source.reason);
    watchAbort(source, relay);
  }
  const view = new HoldHandle(HoldHandle.entryOf(hold) as ContextHold, either.signal);
  try {
    return await fn(view);
  } finally {
    for (const source of sources) unwatchAbort(source, relay);
  }
}

/** Whether an error is the loss of the lead, or wraps it as Node's `AbortError` does. */
function echoesLoss(error: unknown): boolean {
  return isLoss(error) || (error instanceof Error && isLoss(error.cause));
}

function isClosure(error: unknown): boolean {
  return error instanceof LeaseholdError && error.code === 'CLIENT_CLOSED';
}

export class LockElection implements LeaderElection {
  readonly #parts: LockParts;
  readonly #keys: Keys;

  constructor(
    parts: LockParts,
    readonly name: string,
  ) {
    this.#parts = parts;
    this.#keys = parts.names.keysOf(name);
  }

  run<T>(fn: (hold: Hold) => T, options?: LeaderElectionOptions): Promise<Awaited<T>> {
    const candidacy: Promise<Awaited<T>> = this.#stand(fn, options).catch((error: unknown) => {
      // Closing is how a candidacy usually ends. If nobody awaits it, that must not crash a process
      // whose other holders are still finishing.
      if (isClosure(error) && this.#parts.holds.calls.isClosing) candidacy.catch(() => undefined);
      throw error;
    });
    return candidacy;
  }

  getLeader(): Promise<string | null> {
    const operation = new Operation(script, 'leader', this.name, [this.#keys.main], []);
    return this.#parts.transport.call(operation.giving((reply) => (reply as string[])[0] ?? null));
  }

  /** Campaigns until the caller's signal aborts or the client begins to drain. */
  async #stand<T>(fn: (hold: Hold) => T, options?: LeaderElectionOptions): Promise<Awaited<T>> {
    const { name } = this;
    checkFunction(fn, 'fn', name);
    const given = checkOptions(options, ['signal', 'fenced', ...TASK_OPTIONS], name);
    const signal = checkSignal(given.signal, name);
    const { maxStall, maxHold, note } = options ?? {};
    const fenced = checkFlag(given.fenced, 'fenced', name);
    const lock = createLock(this.#parts, name, { fenced }, { isElection: true });

    const { draining, isClosing } = this.#parts.holds.calls;
    signal?.throwIfAborted();
    if (isClosing) throw clientClosed(name);
    const stop = new AbortController();
    const onSignal = { cancel: (reason: unknown) => stop.abort(reason) };
    const onDrain = { cancel: () => stop.abort(clientClosed(name)) };
    watchAbort(signal, onSignal);
    watchAbort(draining.signal, onDrain);
    try {
      return await this.#campaign(lock, fn, { maxStall, maxHold, note, signal: stop.signal });
    } finally {
      unwatchAbort(signal, onSignal);
      unwatchAbort(draining.signal, onDrain);
    }
  }

  async #campaign<T>(
    lock: Lock,
    fn: (hold: Hold) => T,
    options: TaskOptions & { signal: AbortSignal },
  ): Promise<Awaited<T>> {
    const { name } = this;
    const { signal } = options;
    const { calls, events, clock } = this.#parts.holds;
    const { connection } = this.#parts.transport;
    // A wrong password or a missing right ends a candidacy only at its start, where it is a mistake.
    let settledAt = clock.now() + connection.settings.responseTimeout;
    let refusals = 0;
    for (;;) {
      let loss: AbortSignal | undefined;
      const term = (hold: Hold): Promise<T> => {
        if (calls.isClosing) throw clientClosed(name);
        settledAt = refusals = 0;
        loss = hold.signal;
        return lead(fn, hold, signal);
      };
      try {
        // Campaign outside every hold, or a candidate that the leader starts would re-enter and
        // lead too.
        const result = await detach(() => lock.withLock(term, options));
        signal.throwIfAborted();
        return result;
      } catch (error) {
        const isRefusal = error instanceof LeaseholdError && error.code === 'REDIS_REFUSED';
        const isSettled = connection.everConnected && clock.now() > settledAt;
        if (isRefusal && !loss && (isOutOfSpace(error) || isSettled)) {
          if (refusals === 0) events.emit('error', error);
          await calls.pause(calls.timers.backOff(refusals++), signal);
          if (calls.isClosing) throw clientClosed(name);
          continue;
        }
        const isStop =
          signal.aborted &&
          (error === signal.reason || (error instanceof Error && error.cause === signal.reason));
        // A term can be lost before `fn` starts. The caller's signal may abort with another hold's loss.
        const wasLost = loss?.aborted ?? (!isStop && isLoss(error));
        if (!wasLost) throw isStop ? signal.reason : error;
        if (!echoesLoss(error) && !isStop) events.emit('error', error as Error);
      }
    }
  }
}

rejectSurplus(LockElection, { run: 2 });
warnOfSurplus(LockElection, { getLeader: 0 });
