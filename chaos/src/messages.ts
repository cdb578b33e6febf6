import type { Address } from '@leasehold/testkit';
import type {
  Alarm,
  Answer,
  Block,
  Call,
  HandOverStep,
  HoldRecord,
  Stall,
  Ticket,
} from './history.js';
import type { Settings } from './settings.js';

/** A worker's first argument, as JSON. */
export interface WorkerInput {
  readonly settings: Settings;
  readonly address: Address;
  /** RedLock's servers. */
  readonly voters: readonly Address[];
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

/** A ticket on its way to other processes. Each delay is one delivery. */
export interface Parcel {
  readonly ticket: Omit<Ticket, 'deliveries'>;
  readonly text: string;
  readonly delays: readonly number[];
}

/** A ticket as its claimant gets it. */
export interface Delivery {
  readonly id: string;
  readonly text: string;
}

/** A call or hold is sent again as it changes, and replaces the one with its id. */
export type FromWorker =
  | { type: 'ready' }
  | { type: 'records'; calls: Call[]; holds: HoldRecord[]; stalls: Stall[]; alarms: Alarm[] }
  | { type: 'blocking'; block: Block }
  | { type: 'said'; answer: Answer }
  | { type: 'parcel'; parcel: Parcel }
  | { type: 'access'; id: number; access: Access }
  | { type: 'idle'; timers: string[] };

export type ToWorker =
  | { type: 'answer'; id: number; value: number | null }
  | { type: 'claim'; delivery: Delivery }
  | { type: 'block'; length: number }
  | { type: 'blocked'; step: HandOverStep }
  | { type: 'finish' }
  | { type: 'close' };
