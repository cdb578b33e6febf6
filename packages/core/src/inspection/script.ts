import type { OpenCalls } from '../engine/wait/open-calls.js';
import type { Names } from '../protocol/names.js';
import { numberAt, Operation } from '../protocol/operation.js';
import { Script } from '../protocol/script.js';
import type { Transport } from '../transport/transport.js';
import inspectLua from './inspect.lua.js';
import recordsLua from './records.lua.js';

export const inspectionScript = new Script(inspectLua).withUndeclaredKeys();
export const recordsScript = new Script(recordsLua);

/** What inspection is done with. */
export interface InspectionParts {
  readonly names: Names;
  readonly transport: Transport;
  readonly calls: OpenCalls;
}

/** How a client is known to others. */
export interface Identity {
  readonly id: string;
  /** `leasehold:<id>:<pid>:<host>`. */
  readonly connectionName: string;
}

/** Epoch milliseconds. The key only picks the server. */
export function readClock(key: string, name = key): Operation {
  const operation = new Operation(recordsScript, 'clock', name, [key], []);
  return operation.giving((reply) => numberAt(reply, 0));
}
