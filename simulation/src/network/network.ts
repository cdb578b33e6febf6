import type { Request } from '../redis/session.js';
import type { Process } from '../world/process.js';
import type { Connection } from './connection.js';

/** Sees a request just before it leaves. Returns whether it has sprung. */
export type Trap = (connection: Connection, request: Request) => boolean;

export class Network {
  /** Those that their process has not closed. */
  readonly connections = new Set<Connection>();
  /** Faults that wait for a request, since few random moments have one in flight. */
  readonly traps = new Set<Trap>();
  opened = 0;

  /** Its workers' too. */
  of(process: Process): Connection[] {
    return [...this.connections].filter((connection) =>
      [connection.process, connection.process.main].includes(process),
    );
  }

  onSending(connection: Connection, request: Request): void {
    for (const trap of this.traps) {
      if (trap(connection, request)) return void this.traps.delete(trap);
    }
  }
}
