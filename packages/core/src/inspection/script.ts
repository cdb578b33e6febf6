import type { OpenCalls } from '../line/open-calls.js';
import type { KeyText } from '../redis/protocol/keys.js';
import type { Names } from '../redis/protocol/names.js';
import { Operation } from '../redis/protocol/operation.js';
import { Script } from '../redis/protocol/script.js';
import type { Transport } from '../redis/transport/transport.js';
import inspectLua from './inspect.lua.js';

const script = new Script(inspectLua).withUndeclaredKeys();

/** A request of an action of inspect.lua. */
export function look(action: string, name: string, keys: KeyText[], ...args: KeyText[]): Operation {
  return new Operation(script, action, name, keys, args);
}

/** Whether a request failed because an ACL keeps one of its keys from this user. */
export const isKeyForbidden = ({ cause }: Error): boolean => /NOPERM.* keys?\b/.test(String(cause));

/** The parts of a client that `inspect` and `list` use. */
export interface InspectionParts {
  readonly names: Names;
  readonly transport: Transport;
  readonly calls: OpenCalls;
}
