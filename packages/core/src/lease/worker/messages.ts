// What the main thread and the watchdog's worker thread say to each other. Holds are never sent:
// they are in shared memory.
import type { Identity } from '../records/script.js';
import type { Settings } from '../../api/options/settings.js';
import type { ScriptParts } from '../../redis/protocol/script.js';

/** What the worker must know of a client before anything else. */
export interface ClientInfo {
  readonly client: Identity;
  readonly settings: Omit<Settings, 'credentials'>;
  readonly heartbeat: SharedArrayBuffer;
}

/** Shared memory that is divided into slots of one size. */
export interface SegmentMemory {
  readonly buffer: SharedArrayBuffer;
  readonly slotSize: number;
}

export type ClientMessage =
  | ({ type: 'join' } & ClientInfo)
  /** How to reach its Redis, in place of any earlier directions. */
  | { type: 'directions'; directions: unknown }
  | { type: 'script'; id: number; parts: ScriptParts }
  | ({ type: 'segment' } & SegmentMemory)
  /** The client's heartbeat has started again. */
  | { type: 'wake' }
  | { type: 'leave' };

export type ToWorker = ClientMessage & { clientId: string };

export type FromWorker =
  | { type: 'ready' }
  /** A renewal has failed. This is sent once for each connection. */
  | { type: 'trouble'; clientId: string; message: string };
