import { Lease, type Loss, type Renewal } from '@leasehold/watchdog';
import { type LeaseholdError, lockLost } from '../api/errors.js';
import type { HoldEvent } from '../api/events.js';
import { runNeutral } from '../context/neutral.js';
import type { Aged } from '../util/ageing.js';
import type { Grant } from '../line/resource.js';
import type { Holder, Leased } from './leased.js';

/** Why a hold ended before its release. */
export type Ending = Loss | { reason: 'closed'; cause: LeaseholdError };

/** Whoever acts for a lease when the watchdog calls on it. */
export interface LeaseAgent {
  renew(lease: HeldLease, term: number, timeout: number, report: (renewal: Renewal) => void): void;
  onLost(lease: HeldLease, ending: Ending): void;
  onSignalInUse(lease: HeldLease): void;
}

/** What waited for its lease to be in Redis under its own name. Without an error it is, or is gone. */
export type OnSettled = (error?: LeaseholdError) => void;

/** A relay, as the leases in it see it. */
export interface RelayView {
  readonly holder: HeldLease;
  readonly holders: string;
  readonly isSettled: boolean;
  onHeld(holder: HeldLease): void;
  whenSettled(proceed: OnSettled): void;
}

export interface RelayedGrant extends Grant {
  readonly relay?: RelayView;
}

function explain(name: string, ending: Ending): LeaseholdError {
  if (ending.reason === 'closed') return lockLost(name, 'the client was closed', ending.cause);
  if (ending.reason === 'limit') return lockLost(name, 'it has lasted for its maxHold');
  if (ending.reason === 'gone') {
    return lockLost(
      name,
      'Redis no longer has it (deleted, evicted, or lost in a restart or failover)',
    );
  }
  const lateBy = Math.round(ending.lateBy);
  let why = ending.cause ? 'its lease ran out while renewals failed' : 'its lease ran out';
  if (lateBy > 5) why += `, and the timer ran ${lateBy} ms late (a blocked event loop or a pause)`;
  return lockLost(name, why, ending.cause);
}

/** The state of one owner's stay in Redis, from grant to final release or loss. */
export class HeldLease extends Lease implements Aged<HeldLease> {
  previous: HeldLease | undefined = undefined;
  next: HeldLease | undefined = undefined;
  stage: Aged<HeldLease>['stage'] = undefined;
  /** Whether the worker thread has seen it in a stall, and so may have put it on record. */
  isKnownToWorker = false;
  readonly owner: string;
  /** The fencing token, or 0. */
  token: number;
  /** The run of local holders that it is one of. */
  relay: RelayView | undefined;
  /** Until when the key must stay taken, for `minHold`, or 0. */
  keepUntil = 0;
  ending: Ending | undefined = undefined;
  /** Its levels, which hear of a loss after the holder's listeners. */
  dependant: { onLost(): void } | undefined = undefined;
  /** Whether its holder listens for a loss, through `signal` or `isValid`. */
  isSignalInUse = false;
  private error: LeaseholdError | undefined = undefined;
  private controller: AbortController | undefined = undefined;

  constructor(
    readonly agent: LeaseAgent,
    readonly primitive: Leased,
    readonly grant: RelayedGrant,
    private readonly callId: number,
    readonly startedAt: number,
    readonly note: string | undefined,
  ) {
    super();
    this.owner = grant.owner;
    this.token = primitive.fenced ? grant.value : 0;
    this.relay = grant.relay;
    this.reasserted = primitive.reassert !== undefined;
  }

  /** Why the hold was lost. Only for a hold that was. */
  get lossError(): LeaseholdError {
    return (this.error ??= explain(this.primitive.name, this.ending as Ending));
  }

  get signal(): AbortSignal {
    if (this.controller === undefined) {
      this.controller = new AbortController();
      if (this.ending !== undefined) this.controller.abort(this.lossError);
      else this.listenForLoss();
    }
    return this.controller.signal;
  }

  listenForLoss(): void {
    if (this.isSignalInUse) return;
    this.isSignalInUse = true;
    if (this.stage === 'lasting') this.agent.onSignalInUse(this);
  }

  get event(): HoldEvent {
    const { name, kind } = this.primitive;
    const { callId, owner, note } = this;
    return { name, kind, callId, owner, ...(note !== undefined && { note }) };
  }

  /** A request in its name must go through this, since Redis may still have its predecessor's. */
  whenSettled(proceed: OnSettled): void {
    if (this.relay?.holder === this) this.relay.whenSettled(proceed);
    else proceed();
  }

  holderAt(now: number): Holder {
    return { owner: this.owner, age: now - this.startedAt, note: this.note };
  }

  end(ending: Ending): void {
    const { controller } = this;
    this.ending = ending;
    if (controller !== undefined) runNeutral(() => controller.abort(this.lossError));
  }

  renew(term: number, timeout: number, report: (renewal: Renewal) => void): void {
    this.agent.renew(this, term, timeout, report);
  }

  onLost(loss: Loss): void {
    this.agent.onLost(this, loss);
  }
}
