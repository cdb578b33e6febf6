import type { OpenCalls } from '../engine/wait/open-calls.js';
import type { Names } from '../protocol/names.js';
import { Script } from '../protocol/script.js';
import type { Transport } from '../transport/transport.js';
import inspectLua from './inspect.lua.js';

export const inspectionScript = new Script(inspectLua).withUndeclaredKeys();

/** What inspection is done with. */
export interface InspectionParts {
  readonly names: Names;
  readonly transport: Transport;
  readonly calls: OpenCalls;
}
