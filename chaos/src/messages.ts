import type { Address } from '@leasehold/testkit';
import type { Call, HoldRecord, Stall } from './history.js';
import type { Settings } from './settings.js';

/** A worker's first argument, as JSON. */
export interface WorkerInput {
  readonly settings: Settings;
  readonly address: Address;
  readonly process: string;
  /** When the run began, on the machine's clock. */
  readonly origin: number;
}

/** A read of a counter or, with a value, a write. */
export interface Access {
  readonly hold: string;
  readonly name: string;
  readonly token?: number;
  readonly value?: number;
}

/** A call or hold is sent again as it changes, and replaces the one with its id. */
export type FromWorker =
  | { type: 'ready' }
  | { type: 'records'; calls: Call[]; holds: HoldRecord[]; stalls: Stall[] }
  | { type: 'access'; id: number; access: Access }
  | { type: 'idle'; timers: string[] };

export type ToWorker =
  { type: 'answer'; id: number; value: number | null } | { type: 'finish' } | { type: 'close' };
