import { setTimeout as sleep } from 'node:timers/promises';
import type { Call, HoldRecord } from '../history.js';
import type { Delivery } from '../messages.js';
import type { Random } from '../random.js';
import { namesOf, type Primitive, WATCHDOG_TIMEOUT } from '../settings.js';
import { type Flow, RECOVERY_WAIT, type Surroundings } from './flow.js';
import { outcomeOf } from './outcomes.js';
import type { Round } from './rounds.js';
import type { Grant, Workload } from './workload.js';

// Sentinel's failover takes longer than the other leases, which would hide any overlap after it.
const FAILOVER_LEASE = 3_500;
// Well past the time in which a cycle must be broken, so that a timeout cannot stand in for that.
const NESTED_WAIT = 8_000;

/** One flow of an application: lock, read a counter, work, write it back, unlock, and again. */
export class Task implements Flow {
  constructor(
    private readonly primitive: Primitive,
    private readonly workload: Workload,
    private readonly random: Random,
    private readonly surroundings: Surroundings,
  ) {}

  async runUntilFinish(): Promise<void> {
    let outcome = '';
    while (!this.surroundings.finish.aborted) {
      if (outcome === 'ok' || (await this.prepare())) outcome = await this.play(this.nextRound());
      await sleep(this.workload.rest?.() ?? this.random.between(0, 300));
    }
  }

  async recover(): Promise<void> {
    while (!(await this.prepare())) await sleep(100);
    const names = this.primitive === 'deadlock' ? namesOf(this.primitive) : undefined;
    await this.play({ action: 'recover', wait: RECOVERY_WAIT, work: 1, reenters: false, names });
  }

  async claim(delivery: Delivery): Promise<void> {
    await this.play({ ...this.nextRound(), action: 'claim', delivery });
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
    const outlastsFailover = this.surroundings.settings.topology === 'sentinel' && random.chance(2);
    const usual = outlastsFailover
      ? { ...round, lease: FAILOVER_LEASE, work: FAILOVER_LEASE }
      : round;
    return this.workload.vary?.(usual) ?? usual;
  }

  private async prepare(): Promise<boolean> {
    if (this.workload.prepare === undefined) return true;
    const call = this.begin('prepare', 0);
    this.surroundings.recorder.end(call, await this.workload.prepare().then(() => 'ok', outcomeOf));
    return call.outcome === 'ok';
  }

  /** `under` are the holds that the flow has already. */
  private async play(round: Round, under: readonly string[] = []): Promise<string> {
    const { recorder, finish } = this.surroundings;
    const { wait, lease, maxStall, maxHold, delivery, names: [name, ...later] = [] } = round;
    const isRecovery = round.action === 'recover';
    // A flow has recovered only once it has the last of its locks.
    const action = later.length > 0 ? 'acquire' : round.action;
    let call = this.begin(action, wait, { ticket: delivery?.id, ...(name && { name, under }) });
    const terms = {
      wait,
      lease,
      ...(name && { name }),
      ...(maxStall !== undefined && { maxStall }),
      ...(maxHold && { maxHold }),
      ...(delivery && { ticket: delivery.text }),
      // A final acquire takes its locks in order, so that it cannot be drawn into a cycle.
      ...(under.length > 0 && !isRecovery && { signal: finish }),
    };
    const outcome = await this.workload
      .run(terms, async (grant) => {
        recorder.end(call, 'ok');
        if (grant.ready) await grant.ready;
        const records = this.watch(grant, round, call);
        for (const record of records) this.workload.onStarted?.(record);
        const stop = new AbortController();
        const alongside = grant.alongside?.(stop.signal);
        if (!round.isEmpty) await this.update(grant, records, round);
        stop.abort();
        if (alongside) await alongside;
        if (later.length > 0) {
          const next = { ...round, names: later, wait: Math.max(wait, NESTED_WAIT) };
          await this.play(next, [...under, ...records.map(({ id }) => id)]);
        }
        for (const record of records) recorder.unwatch(record);
        if (!finish.aborted) await this.handOff(grant, round);
        call = this.begin('release', 0);
      })
      .then(
        () => 'ok',
        (error) => (finish.aborted && error === finish.reason ? 'cancelled' : outcomeOf(error)),
      );
    recorder.end(call, outcome);
    return outcome;
  }

  private watch(
    { hold, mode, claims, size, votes }: Grant,
    round: Round,
    call: Call,
  ): HoldRecord[] {
    const { recorder, tap } = this.surroundings;
    const { lease = this.workload.watchdogTimeout ?? WATCHDOG_TIMEOUT, maxStall, maxHold } = round;
    const isFixed = round.lease !== undefined;
    const terms = { mode, size, lease, isFixed, maxStall, maxHold, ticket: call.ticket };
    const records = claims.map(({ name, owner, token }) => {
      if (votes) {
        const own = { name, owner, way: 'asked', requestedAt: call.from, ...terms } as const;
        const confirmedAt = (): number => tap.evidence.ofMajority(votes);
        tap.catchUp();
        return recorder.watch(hold, { ...own, confirmedAt: confirmedAt() }, confirmedAt);
      }
      const origin = tap.originOf(name, owner);
      const firstAskedAt = Math.min(
        tap.evidence.firstAskedBy(name, owner) ?? Infinity,
        origin.requestedAt,
      );
      return recorder.watch(hold, { name, owner, token, firstAskedAt, ...origin, ...terms });
    });
    if (records.length > 1) {
      const earliest = Math.min(...records.map(({ requestedAt }) => requestedAt));
      for (const record of records) record.groupRequestedAt = earliest;
    }
    return records;
  }

  private async work({ hold }: Grant, records: HoldRecord[], round: Round): Promise<void> {
    const { recorder, finish } = this.surroundings;
    const { work, manner } = round;
    if (manner === 'block' || manner === 'block-and-look') {
      return recorder.block(work, { looks: manner === 'block-and-look', by: records });
    }
    if (work === 0) return;
    const signal = manner === 'hang' ? finish : AbortSignal.any([hold.signal, finish]);
    await sleep(work, undefined, { signal }).catch(() => undefined);
  }

  private async handOff({ handOff, claims: [claim] }: Grant, round: Round): Promise<void> {
    if (!round.handOff || !handOff || !claim) return;
    const { recorder, post } = this.surroundings;
    const { life, delays } = round.handOff;
    const call = this.begin('hand-off', 0);
    try {
      const text = await handOff(life);
      recorder.end(call, 'ok');
      const { id, from, until } = call;
      post({ ticket: { id, name: claim.name, from, until, life }, text, delays });
    } catch (error) {
      recorder.end(call, outcomeOf(error));
    }
  }

  private async update(grant: Grant, records: HoldRecord[], round: Round): Promise<void> {
    const { store } = this.surroundings;
    const counters = await Promise.all(
      records.map(async ({ id, name, token }) => {
        const access = { hold: id, name, token };
        return { access, value: await store.access(access) };
      }),
    );
    // Once a bare fixed lease has run out, a nested call rightly competes like any other.
    if (round.reenters && (!round.lease || grant.hold.isValid)) await this.reenter(grant);
    await this.work(grant, records, round);
    if (grant.mode !== 'exclusive') return;
    for (const { access, value } of counters) {
      // With a token it writes even if it knows that the hold is lost, as a holder paused at this
      // line would.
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

  private begin(
    action: Call['action'],
    wait: number,
    more?: Pick<Call, 'name' | 'under' | 'ticket'>,
  ): Call {
    return this.surroundings.recorder.begin({ primitive: this.primitive, action, wait, ...more });
  }
}
