import { numberAt, Operation } from '../../redis/protocol/operation.js';
import { Script } from '../../redis/protocol/script.js';
import recordsLua from './records.lua.js';

export const recordsScript = new Script(recordsLua);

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
