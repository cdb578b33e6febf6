import type { LinkListener } from '@leasehold/core/dist/internal.js';
import type { Deployment } from '../redis/deployment.js';
import type { Request } from '../redis/request.js';
import type { Environment } from '../world/environment.js';
import type { Process } from '../world/process.js';
import { Connection, type ConnectionObserver } from './connection.js';
import { actionsOf, grantedOwner } from './requests.js';

/** How far a request or a direct grant has come. The next packet has not left yet. */
export interface Step {
  readonly stage: 'sent' | 'run' | 'answered' | 'published' | 'heard';
  /** For a request, the names of its actions and perhaps `claimOfGrant`. For a grant, `grant`. */
  readonly subjects: readonly string[];
}

/** A fault that waits for a step. It returns true once it has struck, and is then removed. */
export type Trap = (connection: Connection, step: Step) => boolean;

/** Opens connections, and lets faults strike at the steps that their traffic takes. */
export class Network implements ConnectionObserver {
  /** The connections that their process has not closed. */
  readonly connections = new Set<Connection>();
  /** Faults wait here, because few random moments have a request in flight. */
  readonly traps = new Set<Trap>();
  /** The owners that have heard of a direct grant, and have sent nothing in its name since. */
  private readonly unclaimed = new Set<string>();
  private readonly claims = new WeakSet<Request>();
  private opened = 0;

  constructor(private readonly world: Environment) {}

  connect(process: Process, deployment: Deployment, listener: LinkListener): Connection {
    const name = `${process.name}~${++this.opened}`;
    const connection = new Connection(name, this.world, process, deployment, listener, this);
    this.connections.add(connection);
    return connection;
  }

  /** The connections of a process, and of its worker threads. */
  of(process: Process): Connection[] {
    return [...this.connections].filter((connection) =>
      [connection.process, connection.process.main].includes(process),
    );
  }

  onRequest(connection: Connection, stage: Step['stage'], request: Request): void {
    if (stage === 'sent' && this.takeClaim(request)) this.claims.add(request);
    if (this.traps.size === 0) return;
    const subjects = actionsOf(request).map(({ action }) => action);
    if (this.claims.has(request)) subjects.push('claimOfGrant');
    this.springTrap(connection, { stage, subjects });
  }

  onMessage(connection: Connection, stage: Step['stage'], channel: string, message: string): void {
    const owner = grantedOwner(channel, message);
    if (owner === undefined) return;
    if (stage === 'heard') {
      this.world.events.emit('grantHeard', owner);
      this.unclaimed.add(owner);
    }
    this.springTrap(connection, { stage, subjects: ['grant'] });
  }

  onClosed(connection: Connection): void {
    this.connections.delete(connection);
  }

  /** Whether a request claims a direct grant: it is the first to ask for it or to renew it. */
  private takeClaim(request: Request): boolean {
    return actionsOf(request).some(({ action, args }) => {
      const isFirst = args.some((arg) => this.unclaimed.delete(arg));
      return isFirst && /^(acquire|renew)/.test(action);
    });
  }

  private springTrap(connection: Connection, step: Step): void {
    for (const trap of this.traps) {
      if (trap(connection, step)) return void this.traps.delete(trap);
    }
  }
}
