import type { Waits } from '../../line/waits.js';
import type { Names } from '../../redis/protocol/names.js';
import type { Transport } from '../../redis/transport/transport.js';

/** What a primitive is made with if no watchdog looks after what it grants. */
export interface WaitParts {
  readonly names: Names;
  readonly transport: Transport;
  readonly waits: Waits;
}
