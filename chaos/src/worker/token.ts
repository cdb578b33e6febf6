import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, LeaseholdError, type TokenLock } from '@leasehold/core';
import type { Random } from '../random.js';
import type { Observable, Recorder } from './recorder.js';
import type { Workload } from './workload.js';

// Redis counts whole milliseconds.
const MARGIN = 2;

/** Nobody tells a token's holder anything, so it counts each lease from its own call. */
class TokenHold implements Observable {
  private readonly ending = new AbortController();
  readonly signal = this.ending.signal;
  private deadline: number;

  constructor(
    private readonly lock: TokenLock,
    private readonly owner: string,
    private readonly lease: number,
    askedAt: number,
    private readonly recorder: Recorder,
  ) {
    this.deadline = askedAt + lease - MARGIN;
  }

  get left(): number {
    return this.deadline - this.recorder.now();
  }

  get isValid(): boolean {
    if (this.left <= 0) this.ending.abort();
    return !this.signal.aborted;
  }

  async extend(): Promise<void> {
    const call = await this.recorder.call({ primitive: 'token', action: 'extend', wait: 0 }, () =>
      this.ask('extend', () => this.lock.extend(this.owner, this.lease)),
    );
    if (call.result === true) this.deadline = call.from + this.lease - MARGIN;
  }

  async keepExtending(stop: AbortSignal): Promise<void> {
    const pause = (): Promise<boolean> =>
      sleep(this.lease / 3, true, { signal: stop }).catch(() => false);
    while (await pause()) await this.extend();
  }

  unlock(): Promise<boolean> {
    return this.ask('unlock', () => this.lock.unlock(this.owner));
  }

  private async ask(kind: 'extend' | 'unlock', make: () => Promise<boolean>): Promise<boolean> {
    const { recorder, owner } = this;
    const { process, now } = recorder;
    const from = now();
    const said = await make();
    recorder.note({ kind, process, owner, from, until: now(), said, wasValid: this.left > 0 });
    if (!said) this.deadline = -Infinity;
    return said;
  }
}

export function token(client: Client, random: Random, recorder: Recorder): Workload {
  const lock = client.getTokenLock('token');
  return {
    percentLong: 15,
    // Its work heeds no signal, so some holders overrun and then use a stale token.
    vary: (round) => ({
      ...round,
      manner: 'hang',
      lease: random.between(300, 900),
      work: Math.min(round.work, 1_000),
    }),
    async run({ wait, lease = 900 }, work) {
      const askedAt = recorder.now();
      const owner = await lock.tryLock(wait, lease);
      if (owner === null) throw new LeaseholdError('LOCK_TIMEOUT', 'The lock stayed taken.');
      const hold = new TokenHold(lock, owner, lease, askedAt, recorder);
      // After a long wait, little is left of a lease that is counted from the call.
      const ready = hold.left < lease / 2 ? hold.extend() : undefined;
      const extendsAlways = random.chance(50);
      const alongside = async (stop: AbortSignal): Promise<void> => {
        if (extendsAlways) await hold.keepExtending(stop);
        else if (!stop.aborted) await once(stop, 'abort');
        if (!hold.isValid) await hold.extend();
      };
      const claims = [{ name: 'token', owner, token: undefined }];
      await work({ hold, ready, alongside, mode: 'exclusive', claims });
      await hold.unlock();
    },
  };
}
