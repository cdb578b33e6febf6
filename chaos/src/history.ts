import type { Primitive, Settings } from './settings.js';

/** All that a run observed, as plain JSON. Times are milliseconds since the run began. */
export interface History {
  readonly settings: Settings;
  readonly calls: Call[];
  readonly holds: HoldRecord[];
  readonly writes: Write[];
  readonly faults: Fault[];
  readonly stalls: Stall[];
  readonly tickets: Ticket[];
  readonly alarms: Alarm[];
  /** What was still there when it should have been gone. */
  readonly leftovers: string[];
  /** Workers that ended or hung by themselves. */
  readonly crashes: string[];
}

export interface Span {
  readonly from: number;
  until: number;
}

/** One call of the library. If it never settled, `until` is when it was last seen pending. */
export interface Call extends Span {
  readonly id: string;
  /** `<worker>.<how many times it had been killed>` */
  readonly process: string;
  readonly primitive: Primitive;
  /** A `recover` is the acquire that each worker makes after the last fault has healed. */
  readonly action:
    'prepare' | 'acquire' | 'claim' | 're-enter' | 'hand-off' | 'release' | 'recover';
  readonly wait: number;
  /** For a flow that takes several locks in turn: the one that it asks for, and the holds it has. */
  readonly name?: string;
  readonly under?: readonly string[];
  /** For a claim: the ticket's id. */
  readonly ticket?: string;
  /** `ok`, `pending`, `cancelled` at the run's end, an error's code, or the text of an error that has none. */
  outcome: string;
}

export type Mode = 'exclusive' | 'shared' | 'permit';

/** A hold on one name, from its grant until the last moment at which `isValid` read true. */
export interface HoldRecord extends Span {
  readonly id: string;
  readonly name: string;
  readonly owner: string;
  readonly mode: Mode;
  readonly lease: number;
  readonly token?: number;
  readonly maxStall?: number;
  readonly maxHold?: number;
  /** The id of the ticket that it was claimed with. */
  readonly ticket?: string;
  /** When its task blocked the event loop on purpose. */
  block?: Span;
  /** When the request that won it was sent. Redis granted it between then and `from`. */
  readonly requestedAt: number;
  /** When the last request for it was sent that Redis answered. Its lease counts from no later. */
  confirmedAt: number;
  /** When the last renewal was sent that Redis answered and that left the hold valid. */
  renewedAt?: number;
  /** Set if it became invalid before its release: whether its signal had aborted by then. */
  signalled?: boolean;
}

/** A hand-off that succeeded, from its call to its answer. */
export interface Ticket extends Span {
  /** The hand-off call's. */
  readonly id: string;
  readonly name: string;
  readonly life: number;
  /** When it was sent to a process to be claimed. The coordinator knows even if that is killed. */
  readonly deliveries: { readonly at: number; readonly process: string }[];
}

/** A `deadlock` event. */
export interface Alarm {
  readonly at: number;
  readonly process: string;
  readonly cycle: readonly { name: string; owner: string; waitsFor: string }[];
}

/** An attempt to store a counter's next value. They are in the order that the store saw them. */
export interface Write {
  readonly at: number;
  readonly hold: string;
  readonly name: string;
  readonly token?: number;
  readonly value: number;
  readonly accepted: boolean;
}

export type WorkerFaultKind = 'kill' | 'pause' | 'cut' | 'outage' | 'silence' | 'drop-reply';
export type ServerFaultKind = 'flush-scripts' | 'restart' | 'failover' | 'switchover' | 'move-slot';

/** A fault that took place. */
export interface Fault extends Span {
  readonly kind: WorkerFaultKind | ServerFaultKind;
  readonly worker?: number;
  /** For a restart or failover: the names on the servers that went, and by when they had gone. */
  readonly crash?: { readonly names: readonly string[]; readonly by: number };
}

/** The process that has the proxies, so that its stalls delay every request. */
export const COORDINATOR = 'coordinator';

/** A time in which an event loop did not turn, whether it was paused, starved or blocked. */
export interface Stall extends Span {
  readonly process: string;
}

export function emptyHistory(settings: Settings): History {
  return {
    settings,
    calls: [],
    holds: [],
    writes: [],
    faults: [],
    stalls: [],
    tickets: [],
    alarms: [],
    leftovers: [],
    crashes: [],
  };
}
