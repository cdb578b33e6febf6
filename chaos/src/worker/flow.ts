import type { Parcel } from '../messages.js';
import type { Settings } from '../settings.js';
import type { HandOverBlocker } from './hand-over-blocker.js';
import type { Recorder } from './recorder.js';
import type { StoreClient } from './store-client.js';
import type { WireTap } from './wire-tap.js';

/** Long enough for every other worker's last hold, and for the leases of the dead to run out. */
export const RECOVERY_WAIT = 30_000;

/** One of the things that a worker does side by side. */
export interface Flow {
  runUntilFinish(): Promise<void>;
  /** Shows that the primitive still works after the last fault. */
  recover(): Promise<void>;
}

export interface Surroundings {
  readonly settings: Settings;
  /** Aborts when the faults and the calm after them are over. */
  readonly finish: AbortSignal;
  readonly recorder: Recorder;
  readonly store: StoreClient;
  readonly tap: WireTap;
  readonly blocker: HandOverBlocker;
  readonly post: (parcel: Parcel) => void;
}
