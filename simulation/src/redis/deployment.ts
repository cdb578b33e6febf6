import { Pipe } from '../network/pipe.js';
import type { Random } from '../random.js';
import type { Conditions } from '../world/conditions.js';
import type { Loop } from '../world/loop.js';
import type { Trace } from '../world/trace.js';
import type { Lua } from './lua.js';
import type { ReplicaState } from './replication.js';
import { type Execution, Server } from './server.js';
import { Store } from './store.js';

/** Redis's clock at the start of a run. */
export const EPOCH = 1_800_000_000_000;

/** What a deployment needs from the run that it is part of. */
interface Surroundings {
  readonly plan: Conditions;
  readonly loop: Loop;
  readonly trace: Trace;
  readonly random: Random;
  readonly lua: Lua;
}

export interface DeploymentListener {
  onExecuted(execution: Execution, deployment: Deployment): void;
  onDataLost(deployment: Deployment, former: Store, cause: 'failover' | 'restart'): void;
  onReplicaChanged(server: Server): void;
}

/** A primary, and a second server that may follow it a little behind. */
export class Deployment {
  primary: Server;
  replica: Server;
  /** What the application sets up again when Redis comes back empty. */
  readonly initialData: Store;
  /** What carries the primary's writes to the replica, while anything does. */
  stream: Pipe | undefined;
  /** Set while a fault of its servers lasts, since only one may strike at a time. */
  isUnderRepair = false;
  lostDataAt = -Infinity;

  constructor(
    readonly name: string,
    private readonly world: Surroundings,
    private readonly listener: DeploymentListener,
  ) {
    const { loop, lua, random, plan } = world;
    const microseconds = (): number => EPOCH * 1_000 + Math.floor(loop.now * 1_000);
    const start = (server: string): Server =>
      new Server(
        server,
        lua,
        microseconds,
        random.fork(server),
        (execution) => this.onExecuted(execution),
        plan.server,
      );
    this.primary = start(`${name}a`);
    this.replica = start(`${name}b`);
    this.initialData = new Store(microseconds);
  }

  get hasReplica(): boolean {
    return this.primary.replication.replica === 'online';
  }

  /** Gives a key its first value, before the run starts. */
  preset(key: string, value: string): void {
    for (const store of [this.initialData, this.primary.store, this.replica.store]) {
      store.apply([[key, { type: 'string', value, expiresAt: Infinity }]]);
    }
  }

  /** The second server asks for a copy of the primary. It acknowledges nothing until it has one. */
  startSync(): void {
    this.demote();
    this.setState(this.primary, 'syncing');
  }

  /** Makes the second server an online copy of the primary, whatever it was before. */
  resynchronize(): void {
    const { primary, replica, world } = this;
    this.demote();
    replica.store.copyFrom(primary.store);
    this.stream = new Pipe(world.loop, () => world.plan.replicaLag);
    this.setState(primary, 'online');
    primary.onAcknowledged(primary.replication.offset);
  }

  /** A server sees that its replica's connection has ended. */
  loseReplica(server = this.primary): void {
    if (server === this.primary) this.stream = undefined;
    this.setState(server, 'absent');
  }

  /**
   * Promotes the replica as it is. The old primary takes writes until it is made a replica, and
   * shows its own as online until `loseReplica`.
   */
  promote(): void {
    [this.primary, this.replica] = [this.replica, this.primary];
    this.stream = undefined;
    this.primary.database.isReadOnly = false;
    this.primary.replication.promote();
  }

  /** Call it once the primary has less than `former`. */
  noteLoss(former: Store, cause: 'failover' | 'restart'): void {
    this.lostDataAt = this.world.loop.now;
    this.listener.onDataLost(this, former, cause);
  }

  private demote(): void {
    const { primary, replica } = this;
    this.loseReplica(replica);
    replica.isUp = replica.database.isReadOnly = true;
    replica.replication.follow(primary.replication);
    for (const session of replica.sessions) session.onDemoted();
  }

  private setState(server: Server, state: ReplicaState): void {
    if (server.replication.replica === state) return;
    server.replication.replica = state;
    this.world.trace.add(server.name, `shows its replica as ${state}`);
    this.listener.onReplicaChanged(server);
  }

  private onExecuted(execution: Execution): void {
    const { server, changes, messages } = execution;
    this.listener.onExecuted(execution, this);
    if (changes.length + messages.length === 0) return;
    if (server === this.primary) this.replicate(execution);
    else if (changes.length > 0) this.noteLoss(server.store, 'failover');
  }

  private replicate(execution: Execution): void {
    const { stream, primary, replica, world } = this;
    const { offset } = primary.replication;
    const whileLinked = (action: () => void) => (): void => {
      if (this.stream === stream) action();
    };
    const acknowledge = whileLinked(() => primary.onAcknowledged(offset));
    stream?.send(
      whileLinked(() => {
        replica.follow(execution);
        world.loop.after(world.plan.replicaLag, acknowledge);
      }),
    );
  }
}
