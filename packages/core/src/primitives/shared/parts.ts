import type { Waits } from '../../engine/wait/waits.js';
import type { Names } from '../../protocol/names.js';
import type { Transport } from '../../transport/transport.js';

/** What a primitive is made with if no watchdog looks after what it grants. */
export interface WaitParts {
  readonly names: Names;
  readonly transport: Transport;
  readonly waits: Waits;
}
