import type { Process } from '../world/process.js';
import type { Connection } from './connection.js';

/** How far a request or a direct grant has come. A packet that it gives rise to has yet to leave. */
export interface Step {
  readonly stage: 'sent' | 'run' | 'answered' | 'published' | 'heard';
  /** The names of the request's actions, or `grant`. */
  readonly subjects: readonly string[];
}

/** Returns whether it has sprung. */
export type Trap = (connection: Connection, step: Step) => boolean;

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

  onStep(connection: Connection, step: Step): void {
    for (const trap of this.traps) {
      if (trap(connection, step)) return void this.traps.delete(trap);
    }
  }
}
