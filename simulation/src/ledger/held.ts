import { DRIFT } from '../world/process.js';
import type { Call, Thread } from './call.js';
import type { Resource } from './resource.js';

/** One claim that a holder counts on. */
export interface Stake {
  readonly resource: Resource;
  readonly owner: string;
  /** Earlier holders of its client, in whose name Redis may have it until a swap has run. */
  readonly predecessors?: readonly string[];
  readonly validUntil: number;
}

/** What a holder believes at one moment. Times are the loop's. */
export interface Belief {
  readonly validUntil: number;
  readonly stakes: readonly Stake[];
}

/** A grant, from when its caller has it until its release has settled. */
export interface Held {
  readonly thread: Thread;
  readonly label: string;
  /** The call that led to it. */
  readonly call: Call;
  readonly grantedAt: number;
  readonly token?: number | undefined;
  readonly signal?: AbortSignal;
  /** Whether it is meant to last until it is released. */
  isRenewed: boolean;
  /** Reads what the holder believes, without announcing a loss as `isValid` would. */
  readonly look: () => Belief;
  /** What `look` gave at the latest step. */
  belief: Belief;
  /** Every owner under which it has held a resource. */
  readonly owners: Map<string, Resource>;
  /** Every predecessor that it has relied on. */
  readonly predecessors: Map<string, Resource>;
  isReleasing: boolean;
}

/** Whether Redis has dropped a part of it, in a way that the guarantees allow. */
export function isExcused({ owners, predecessors }: Held): boolean {
  for (const [owner, resource] of owners) if (resource.excused.has(owner)) return true;
  for (const [owner, resource] of predecessors) if (resource.excused.has(owner)) return true;
  return false;
}

/** The owners of which Redis must have one. */
export function namesOf({ owner, predecessors = [] }: Stake): string[] {
  return [owner, ...predecessors];
}

// The product ends a hold up to this much early, to allow for a late timer.
const LIMIT_SLACK = 20;

/** The times between which its own `maxHold` must end it. */
export function limitOf({ call, grantedAt }: Held): { earliest: number; latest: number } {
  const { maxHold = Infinity } = call;
  return {
    earliest: grantedAt + (maxHold - LIMIT_SLACK) / (1 + DRIFT) - 0.001,
    latest: grantedAt + maxHold / (1 - DRIFT),
  };
}
