import type { Expirable } from '../../api/expirable.js';
import type { TimeUnit } from '../../api/time-unit.js';
import { Terms } from '../../line/terms.js';
import type { Resource } from '../../line/resource.js';
import { takesOptions, termsFromOptions } from '../../lock/arguments.js';
import { checkTime, invalid } from '../../api/options/checks.js';
import { rejectSurplus, warnOfSurplus } from '../../api/options/surplus.js';
import { checkUnit } from '../../api/options/units.js';
import type { Keys, KeyText } from '../../redis/protocol/keys.js';
import { type Argument, Operation, yesOrNo } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import { slotOf } from '../../redis/protocol/slots.js';
import type { Connection } from '../../redis/transport/connection.js';
import { checkCount } from '../shared/counters.js';
import { ExpirableCounter, type Requests } from '../shared/expirable.js';
import { changeLastingly } from '../shared/lasting-change.js';
import type { Waits } from '../../line/waits.js';
import { attemptResult } from '../../line/results.js';
import latchLua from './latch.lua.js';

/** The options of one wait for a latch. */
export interface LatchWaitOptions {
  /** How many milliseconds to wait; 0 or less is one look. Absent, there is no limit. */
  wait?: number;
  /** Ends the wait at once, with the signal's reason. */
  signal?: AbortSignal;
}

/** A count that any number of processes can wait on to reach zero. One that is not set is open. */
export interface CountDownLatch extends Expirable {
  /** Sets the count unless the latch is still counting, and says whether it did. */
  trySetCount(count: number): Promise<boolean>;
  /** Takes one off the count, and at zero releases every waiter. Does nothing to an open latch. */
  countDown(): Promise<void>;
  /** The count, or 0 if the latch is open. */
  getCount(): Promise<number>;
  /** Waits up to `wait`, or without limit, and says whether the latch opened. */
  await(wait?: number, unit?: TimeUnit): Promise<boolean>;
  /** Waits up to `options.wait`, or without limit, and says whether the latch opened. */
  await(options: LatchWaitOptions): Promise<boolean>;
  /** Removes the latch, which releases every waiter, and says whether there was one. */
  delete(): Promise<boolean>;
}

const script = new Script(latchLua);

function latchChannel(keys: Keys, connection: Connection): KeyText {
  const prefix = 'redisson_countdownlatch__channel__';
  const javaChannel = `${prefix}{${keys.main}}`;
  if (slotOf(javaChannel) === slotOf(keys.main)) return javaChannel;
  // A script can publish to a sharded channel only in its own slot.
  const inSlot = keys.companion((tagged) => prefix + tagged);
  const needsSlot = (): boolean =>
    connection.cluster !== undefined || (connection.checksSlots && connection.pubsub === 'sharded');
  return { toString: () => (needsSlot() ? inSlot.toString() : javaChannel) };
}

export class Latch extends ExpirableCounter implements CountDownLatch {
  readonly #waits: Waits;
  readonly #request: Requests;
  readonly #keys: Keys;
  readonly #channel: KeyText;

  constructor(waits: Waits, name: string) {
    const keys = waits.names.keysOf(name);
    const channel = latchChannel(keys, waits.transport.connection);
    const request: Requests = (action, ...args) => {
      // A moving slot refuses a script for a key that is absent, so reads leave the round out.
      const round = action === 'count' || action === 'lifeLeft' ? [] : [keys.own('round')];
      return new Operation(script, action, name, [keys.main, ...round], [channel, ...args]);
    };
    super(name, waits.transport, request);
    this.#waits = waits;
    this.#request = request;
    this.#keys = keys;
    this.#channel = channel;
  }

  async trySetCount(count: number): Promise<boolean> {
    checkCount(count, 'count', this.name, 0, Number.MAX_SAFE_INTEGER);
    const { names, transport } = this.#waits;
    const operation = this.#request('trySet', count, names.newOwner()).giving(yesOrNo);
    // A latch that a failover has lost is open, so nobody may rely on it before replicas have it.
    return transport.call(operation.replicated());
  }

  async countDown(by?: unknown): Promise<void> {
    if (typeof by === 'number' && by > 1) {
      throw invalid('countDown() takes no count. Call it once for each.', this.name);
    }
    await changeLastingly(this.#waits.transport, this.#request('countDown'));
  }

  getCount(): Promise<number> {
    return this.#waits.transport.call(this.#request('count'));
  }

  async await(...args: unknown[]): Promise<boolean> {
    const { name } = this;
    const [wait = Infinity, unit] = args;
    const waits = this.#waits;
    const terms = takesOptions(name, args)
      ? termsFromOptions({ name, clock: waits.clock }, args[0], Infinity, ['wait', 'signal'])
      : new Terms(waits.clock, checkTime(wait, 'wait', name, checkUnit(unit, name)));
    return (await waits.waitFor(this.#opening(), terms)) !== undefined;
  }

  /** What one call waits for. It shares no queue, because it waits for the round that it first saw. */
  #opening(): Resource {
    let round: Argument[] | undefined;
    return {
      name: this.name,
      keys: this.#keys,
      shared: true,
      channels: () => [this.#channel],
      acquire: () =>
        this.#request('pass', ...(round ?? [])).giving((reply) => {
          // A refusal says which setting of the latch is still counting.
          if (typeof reply !== 'number') round ??= [reply[1] ?? ''];
          return attemptResult(reply);
        }),
    };
  }
}

rejectSurplus(Latch, { trySetCount: 1, await: 2 });
warnOfSurplus(Latch, { getCount: 0, countDown: 0 });
