import type { OpenCalls } from '../line/open-calls.js';
import type { Names } from '../redis/protocol/names.js';
import { Script } from '../redis/protocol/script.js';
import type { Transport } from '../redis/transport/transport.js';
import inspectLua from './inspect.lua.js';

export const inspectionScript = new Script(inspectLua).withUndeclaredKeys();

/** The parts of a client that `inspect` and `list` use. */
export interface InspectionParts {
  readonly names: Names;
  readonly transport: Transport;
  readonly calls: OpenCalls;
}
