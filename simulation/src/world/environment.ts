import { EventEmitter } from 'node:events';
import type { Random } from '../random.js';
import { Deployment, type DeploymentListener } from '../redis/deployment.js';
import type { Lua } from '../redis/lua.js';
import type { Conditions } from './conditions.js';
import type { WorldEvents } from './events.js';
import { Loop } from './loop.js';
import { Trace } from './trace.js';
import { FaultWatch } from './fault-watch.js';

/** A run's clock, events and Redis servers. The network and the ledger are built on these. */
export class Environment {
  readonly loop = new Loop();
  readonly trace = new Trace(this.loop);
  readonly events = new EventEmitter<WorldEvents>().setMaxListeners(0);
  /** Counts every fault. */
  readonly allFaults: FaultWatch;
  /** Leaves out stalls and faults of the replica, which do not disturb a worker thread. */
  readonly workerFaults: FaultWatch;
  /** Leaves out a replica that is slow, comes or goes, which must not disturb a hold. */
  readonly primaryFaults: FaultWatch;
  /** They are independent of each other. Only a RedLock uses more than the first. */
  readonly deployments: readonly [Deployment, ...Deployment[]];

  constructor(
    readonly plan: Conditions,
    readonly random: Random,
    readonly lua: Lua,
  ) {
    this.allFaults = new FaultWatch(this.loop, plan.recovery);
    this.workerFaults = new FaultWatch(this.loop, plan.recovery);
    this.primaryFaults = new FaultWatch(this.loop, plan.recovery);
    const listener: DeploymentListener = {
      onExecuted: (...details) => this.events.emit('executed', ...details),
      onDataLost: (...details) => this.events.emit('dataLost', ...details),
      onReplicaChanged: (server) => this.events.emit('replicaChanged', server),
    };
    const deploy = (index: number): Deployment => new Deployment(`redis${index}`, this, listener);
    const others = Array.from({ length: plan.deployments - 1 }, (_, index) => deploy(index + 2));
    this.deployments = [deploy(1), ...others];
  }
}
