import { setTimeout as sleep } from 'node:timers/promises';
import { LeaseholdError } from '@leasehold/core';
import type { Topology } from '@leasehold/testkit';
import type { Call, HoldRecord } from '../history.js';
import type { Random } from '../random.js';
import { type Primitive, WATCHDOG_TIMEOUT } from '../settings.js';
import type { Recorder } from './recorder.js';
import type { StoreClient } from './store-client.js';
import type { WireTap } from './wire-tap.js';
import type { Grant, Workload } from './workloads.js';

// Long enough for every other worker's last hold, and for the leases of the dead to run out.
const RECOVERY_WAIT = 30_000;
// Sentinel's failover takes longer than the other leases, which would hide any overlap after it.
const FAILOVER_LEASE = 3_500;

export interface Surroundings {
  readonly topology: Topology;
  /** Aborts when the last fault has healed. */
  readonly finish: AbortSignal;
  readonly recorder: Recorder;
  readonly store: StoreClient;
  readonly tap: WireTap;
}

interface Round {
  readonly action: 'acquire' | 'recover';
  readonly wait: number;
  /** Absent, the watchdog renews the hold. */
  readonly lease?: number;
  readonly work: number;
  readonly reenters: boolean;
}

function outcomeOf(error: unknown): string {
  if (!(error instanceof LeaseholdError)) return String(error);
  return ['REDIS_REFUSED', 'KEY_CONFLICT'].includes(error.code)
    ? `${error.code}: ${error.message}`
    : error.code;
}

/** One flow of an application: lock, read a counter, work, write it back, unlock, and again. */
export class Task {
  constructor(
    private readonly primitive: Primitive,
    private readonly workload: Workload,
    private readonly random: Random,
    private readonly surroundings: Surroundings,
  ) {}

  async runUntilFinish(): Promise<void> {
    let outcome = '';
    while (!this.surroundings.finish.aborted) {
      if (outcome !== 'ok') await this.prepare();
      outcome = await this.play(this.nextRound());
      await sleep(this.random.between(0, 300));
    }
  }

  async recover(): Promise<void> {
    while (!(await this.prepare())) await sleep(100);
    await this.play({ action: 'recover', wait: RECOVERY_WAIT, work: 1, reenters: false });
  }

  private nextRound(): Round {
    const { random } = this;
    // Long holds need renewal, outlast fixed leases, and are the ones that faults fall into.
    const isLong = random.chance(this.workload.percentLong ?? 6);
    const round: Round = {
      action: 'acquire',
      wait: random.chance(15) ? 0 : random.between(50, 2_000),
      lease: random.chance(20) ? random.between(500, WATCHDOG_TIMEOUT) : undefined,
      work: isLong ? random.between(400, 1.4 * WATCHDOG_TIMEOUT) : random.between(1, 30),
      reenters: random.chance(20),
    };
    const outlastsFailover = this.surroundings.topology === 'sentinel' && random.chance(2);
    return outlastsFailover ? { ...round, lease: FAILOVER_LEASE, work: FAILOVER_LEASE } : round;
  }

  private async prepare(): Promise<boolean> {
    if (this.workload.prepare === undefined) return true;
    const call = this.begin('prepare', 0);
    this.surroundings.recorder.end(call, await this.workload.prepare().then(() => 'ok', outcomeOf));
    return call.outcome === 'ok';
  }

  private async play(round: Round): Promise<string> {
    const { recorder } = this.surroundings;
    const { wait, lease } = round;
    let call = this.begin(round.action, wait);
    const outcome = await this.workload
      .run({ wait, lease }, async (grant) => {
        recorder.end(call, 'ok');
        const records = this.watch(grant, round, call);
        await this.update(grant, records, round);
        for (const record of records) recorder.unwatch(record);
        call = this.begin('release', 0);
      })
      .then(() => 'ok', outcomeOf);
    recorder.end(call, outcome);
    return outcome;
  }

  private watch({ hold, mode, claims }: Grant, round: Round, call: Call): HoldRecord[] {
    const { recorder, tap } = this.surroundings;
    const lease = round.lease ?? WATCHDOG_TIMEOUT;
    return claims.map(({ name, owner, token }) => {
      const requestedAt = tap.lastRequestFor(owner) ?? call.from;
      return recorder.watch(hold, owner, { name, mode, lease, token, requestedAt });
    });
  }

  private async update(grant: Grant, records: HoldRecord[], round: Round): Promise<void> {
    const { store, finish } = this.surroundings;
    const counters = await Promise.all(
      records.map(async ({ id, name, token }) => {
        const access = { hold: id, name, token };
        return { access, value: await store.access(access) };
      }),
    );
    if (round.reenters) await this.reenter(grant);
    await sleep(round.work, undefined, {
      signal: AbortSignal.any([grant.hold.signal, finish]),
    }).catch(() => undefined);
    if (grant.mode !== 'exclusive') return;
    for (const { access, value } of counters) {
      // With a token it writes even when it knows better, as a holder paused at this line would.
      if (value === null || (access.token === undefined && !grant.hold.isValid)) continue;
      await store.access({ ...access, value: value + 1 });
    }
  }

  private async reenter({ reenter }: Grant): Promise<void> {
    if (reenter === undefined) return;
    const { recorder } = this.surroundings;
    let call = this.begin('re-enter', 0);
    const outcome = await reenter(() => {
      recorder.end(call, 'ok');
      call = this.begin('release', 0);
    }).then(() => 'ok', outcomeOf);
    recorder.end(call, outcome);
  }

  private begin(action: Call['action'], wait: number): Call {
    return this.surroundings.recorder.begin({ primitive: this.primitive, action, wait });
  }
}
