import type { LeaseholdError } from './errors.js';

/** The sort of primitive that an event is about. */
export type PrimitiveKind =
  'lock' | 'fair' | 'spin' | 'read' | 'write' | 'token' | 'permit' | 'flight';

/** What every event about an outermost hold carries. Re-entries raise no events. */
export interface LockEvent {
  /** The name, without any key prefix. */
  readonly name: string;
  /** The sort of primitive. */
  readonly kind: PrimitiveKind;
  /** The same in all events about one call and its hold, and unique within the client. */
  readonly callId: number;
  /** The call's `note`, if it gave one. */
  readonly note?: string;
}

/** An event about a hold that was granted. */
export interface HoldEvent extends LockEvent {
  /** The owner written to Redis. */
  readonly owner: string;
}

/** Where a client runs. */
export interface ClientProcess {
  /** The machine's or container's own host name. */
  readonly host: string;
  /** The process id on that host. */
  readonly pid: number;
}

/** One holder in a cycle of holders that wait for each other. */
export interface DeadlockStep {
  /** The lock that it holds. */
  readonly name: string;
  /** Its `hold.owner`. */
  readonly owner: string;
  /** Where it runs. */
  readonly process: ClientProcess | null;
  /** Its hold's note. */
  readonly note: string | null;
  /** The lock that it waits for: the next step's, or for the last step, the first's. */
  readonly waitsFor: string;
}

/** The events of a client, and their listeners. Times are milliseconds. */
export interface ClientEvents {
  /** A call began. Raised during the call, so a listener sees the caller's tracing context. */
  acquiring: (event: LockEvent) => void;
  /** A call was granted. Either `released` or `lost` follows. */
  acquired: (event: HoldEvent & { readonly waited: number }) => void;
  /**
   * A call ended without a grant: with an `error`, with `shared` if a single flight gave it another's
   * result, or with neither if the lock stayed taken.
   */
  notAcquired: (
    event: LockEvent & {
      readonly waited: number;
      readonly error?: unknown;
      readonly shared?: true;
    },
  ) => void;
  /** The holder let go. With an `error`, Redis did not confirm it and the key may linger. */
  released: (event: HoldEvent & { readonly held: number; readonly error?: LeaseholdError }) => void;
  /** A hold ended before its holder let go. */
  lost: (event: HoldEvent & { readonly held: number; readonly error: LeaseholdError }) => void;
  /** One try to renew failed. The hold stands, and is tried again until its deadline. */
  renewalFailed: (event: HoldEvent & { readonly error: LeaseholdError }) => void;
  /** Holders wait for each other, and the first step's wait is this client's. Raised once per cycle. */
  deadlock: (event: { readonly cycle: readonly DeadlockStep[] }) => void;
  /** Something failed that no call can report: the connection, a listener or a clean-up. */
  error: (error: Error) => void;
}
