import type { Primitive, SERVER_FAULTS, Settings, WORKER_FAULTS } from './settings.js';

/** All that a run observed, as plain JSON. Times are milliseconds since the run began. */
export interface History {
  readonly settings: Settings;
  readonly calls: Call[];
  readonly holds: HoldRecord[];
  readonly writes: Write[];
  readonly faults: Fault[];
  readonly stalls: Stall[];
  readonly blocks: Block[];
  readonly tickets: Ticket[];
  readonly alarms: Alarm[];
  readonly answers: Answer[];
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
  /**
   * A `recover` is the acquire that each worker makes after the last fault has healed. An `intend`
   * announces a `count-down`, which is not made until that is in the history.
   */
  readonly action:
    | 'prepare'
    | 'acquire'
    | 'claim'
    | 're-enter'
    | 'hand-off'
    | 'release'
    | 'recover'
    | 'extend'
    | 'set'
    | 'look'
    | 'intend'
    | 'count-down'
    | 'await'
    | 'campaign';
  readonly wait: number;
  /** For a flow that takes several locks in turn: the one that it asks for, and the holds it has. */
  readonly name?: string;
  readonly under?: readonly string[];
  /** For a claim: the ticket's id. */
  readonly ticket?: string;
  /** For a semaphore or a latch, whose `name` is set: the permits or the count that it is about. */
  readonly count?: number;
  /** For a semaphore's release: the id of its acquire. */
  readonly undoes?: string;
  /** What a semaphore or a latch answered. */
  result?: number | boolean;
  /** `ok`, `pending`, `cancelled` at the run's end, an error's code, or the text of an error that has none. */
  outcome: string;
}

export type Mode = 'exclusive' | 'shared' | 'permit';

/**
 * How a hold began: with the answer to its own request (`asked`), to one that also released the
 * holder before it (`handed`), or to its claim of a direct grant (`claimed`); with the message of a
 * direct grant (`granted`); or on the word of the holder before it in its process (`relayed`).
 */
export type Way = 'asked' | 'handed' | 'claimed' | 'granted' | 'relayed';

/**
 * Where in a hand-over the loop can be blocked. At `heard`, Redis has acted and the library has yet
 * to see its answer or message; for a relay, that is the swap's. `started` is the holder's first
 * line, which in a relay comes before the swap's answer. At `unsent`, it comes even before the
 * swap, which is waiting behind an earlier one.
 */
export const HAND_OVER_STEPS = [
  'relayed: unsent',
  'relayed: started',
  'relayed: heard',
  'relayed: swapped',
  'handed: heard',
  'handed: started',
  'granted: heard',
  'granted: started',
  'claimed: heard',
  'claimed: started',
] as const;
export type HandOverStep = (typeof HAND_OVER_STEPS)[number];

/** A hold on one name, from its grant until the last moment at which `isValid` read true. */
export interface HoldRecord extends Span {
  readonly id: string;
  readonly name: string;
  readonly owner: string;
  readonly mode: Mode;
  readonly way: Way;
  readonly lease: number;
  readonly isFixed: boolean;
  readonly token?: number;
  /** For a permit: the size that its caller declared. */
  readonly size?: number;
  readonly maxStall?: number;
  readonly maxHold?: number;
  /** The id of the ticket that it was claimed with. */
  readonly ticket?: string;
  /** When its task blocked the event loop on purpose. */
  block?: Span;
  /**
   * Redis had the lock for it at some time between this and `from`. It is when a request was sent:
   * the one that won it, the first that asked for its place in line, or its predecessors' latest.
   */
  readonly requestedAt: number;
  /** For a multi-lock, which is lost with any of its members: the earliest of their `requestedAt`. */
  groupRequestedAt?: number;
  /** When the first copy of that request was sent that Redis may have granted. A later one adds no time. */
  readonly firstAskedAt?: number;
  /** If it rests on a direct grant, its own or a predecessor's: by when that had been heard of. */
  readonly toldAt?: number;
  /** When the last request for it was sent that Redis confirmed. Its lease counts from no later. */
  confirmedAt: number;
  /** Each such request since it began, from when it was sent until its answer was seen. */
  confirmations?: Span[];
  /** The lease that a direct grant's message named, for as long as that is all it has. */
  term?: number;
  /** When the last renewal was sent that Redis answered and that left the hold valid. */
  renewedAt?: number;
  /** Set if it became invalid before its release: whether its signal had aborted by then. */
  signalled?: boolean;
  /** Set with `signalled`: when it was first read as invalid. */
  lostAt?: number;
}

/** A hand-off that succeeded, from its call to its answer. */
export interface Ticket extends Span {
  /** The id of the call that handed off. */
  readonly id: string;
  readonly name: string;
  readonly life: number;
  /** When it was sent to a process to be claimed. The coordinator knows even if that is killed. */
  readonly deliveries: { readonly at: number; readonly process: string }[];
}

/** What a call said, for the checks that judge more than who held what. */
export type Answer = TokenAnswer | LeaderAnswer | FlightAnswer | QueuedJob | ShortStart;

interface AnswerOf<Kind> extends Span {
  readonly kind: Kind;
  readonly process: string;
}

/** A token lock's `extend` or `unlock`. */
export interface TokenAnswer extends AnswerOf<'extend' | 'unlock'> {
  readonly owner: string;
  readonly said: boolean;
  /** Whether its lease was still running when the answer came. */
  readonly wasValid: boolean;
}

/** A `getLeader` of a leader that was still valid when the answer came. */
export interface LeaderAnswer extends AnswerOf<'leader'> {
  readonly hold: string;
  readonly said: string | null;
}

/** What a single flight's function returns. */
export interface FlightResult {
  readonly owner: string;
  readonly startedAt: number;
  readonly returnedAt: number;
  readonly wasValid: boolean;
  readonly keep: number;
}

/** A single flight's `run`. One whose own function threw or lost its hold has no result. */
export interface FlightAnswer extends AnswerOf<'flight'> {
  /** Set if it ran its own function. */
  readonly ran?: Pick<FlightResult, 'owner' | 'startedAt'>;
  readonly result?: FlightResult;
}

/** A job's time in a queue, if another task started it under a valid hold of the same lock. */
export type QueuedJob = AnswerOf<'queued'>;

/**
 * A watchdog hold, valid or not, whose code began at `until` on a `term` under its `lease`, or on
 * one that had been running since `from` and was more than half over.
 */
export type ShortStart = AnswerOf<'short-start'> &
  Required<Pick<HoldRecord, 'name' | 'way' | 'lease' | 'term'>>;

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

export type WorkerFaultKind = (typeof WORKER_FAULTS)[number];
export type ServerFaultKind = (typeof SERVER_FAULTS)[number];

/** A fault that took place. If it promotes a replica, that has all that was written before `from`. */
export interface Fault extends Span {
  readonly kind: WorkerFaultKind | ServerFaultKind;
  readonly worker?: number;
  /** For a restart, failover or split: the names on the servers that went, and between which times. */
  readonly crash?: {
    readonly names: readonly string[];
    readonly from: number;
    readonly by: number;
  };
  /** For a failover: from when the replica got nothing more. */
  readonly behindFrom?: number;
  /** For a split: the workers that had only the old primary up to `until`, and none after `by`. */
  readonly stranded?: { readonly workers: number[]; readonly until: number; readonly by: number };
  readonly steps?: readonly ClockStep[];
}

/** Between `from` and `by`, the clocks of all data nodes jumped ahead by `size`, or back. */
export interface ClockStep {
  readonly from: number;
  readonly by: number;
  readonly size: number;
}

/** The process that has the proxies, so that its stalls delay every request. */
export const COORDINATOR = 'coordinator';

/** What the history calls the library's worker thread in a process. */
export function threadOf(process: string): string {
  return `${process} thread`;
}

/** A time in which an event loop did not turn, whether it was paused, starved or blocked. */
export interface Stall extends Span {
  readonly process: string;
}

/** A time for which a worker meant to block its event loop. */
export interface Block extends Stall {
  readonly step?: HandOverStep;
}

export function emptyHistory(settings: Settings): History {
  return {
    settings,
    calls: [],
    holds: [],
    writes: [],
    faults: [],
    stalls: [],
    blocks: [],
    tickets: [],
    alarms: [],
    answers: [],
    leftovers: [],
    crashes: [],
  };
}
