import type { Request } from '../redis/session.js';
import type { Process } from '../world/process.js';
import type { Connection } from './connection.js';
import { actionsOf } from './requests.js';

/** How far a request or a direct grant has come. A packet that it gives rise to has yet to leave. */
export interface Step {
  readonly stage: 'sent' | 'run' | 'answered' | 'published' | 'heard';
  /** The names of the request's actions and perhaps `claimOfGrant`, or else `grant`. */
  readonly subjects: readonly string[];
}

/** Returns whether it has sprung. */
export type Trap = (connection: Connection, step: Step) => boolean;

export class Network {
  /** Those that their process has not closed. */
  readonly connections = new Set<Connection>();
  /** Faults that wait for a request, since few random moments have one in flight. */
  readonly traps = new Set<Trap>();
  /** The owners that have heard of a direct grant, and have sent nothing in its name since. */
  readonly unclaimed = new Set<string>();
  opened = 0;

  /** Its workers' too. */
  of(process: Process): Connection[] {
    return [...this.connections].filter((connection) =>
      [connection.process, connection.process.main].includes(process),
    );
  }

  /** Whether a request claims a direct grant, as the first to ask for it or to renew it does. */
  takeClaim(request: Request): boolean {
    return actionsOf(request).some(({ action, args }) => {
      const isFirst = args.some((arg) => this.unclaimed.delete(arg.split(' ')[0] as string));
      return isFirst && /^(acquire|renew)/.test(action);
    });
  }

  onStep(connection: Connection, step: Step): void {
    for (const trap of this.traps) {
      if (trap(connection, step)) return void this.traps.delete(trap);
    }
  }
}
