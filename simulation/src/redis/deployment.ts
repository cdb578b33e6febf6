import { Pipe } from '../network/pipe.js';
import type { World } from '../world/world.js';
import { type Execution, Server } from './server.js';
import { Store } from './store.js';

/** Redis's clock at the start of a run. */
export const EPOCH = 1_800_000_000_000;

/** A primary and one replica, which follows a little behind. */
export class Deployment {
  primary: Server;
  replica: Server;
  /** What the application sets up again when Redis comes back empty. */
  readonly initialData: Store;
  /** Absent while the replica does not follow. */
  replication: Pipe | undefined;
  /** Set by a fault of its servers, of which there is one at a time. */
  isUnderRepair = false;
  lostDataAt = -Infinity;

  constructor(
    readonly name: string,
    private readonly world: World,
  ) {
    const microseconds = (): number => EPOCH * 1_000 + Math.floor(world.loop.now * 1_000);
    const start = (server: string): Server =>
      new Server(server, world.lua, microseconds, world.random.fork(server), (execution) =>
        this.onExecuted(execution),
      );
    this.primary = start(`${name}a`);
    this.replica = start(`${name}b`);
    this.primary.offersTracking = this.replica.offersTracking = world.plan.hasTracking;
    this.initialData = new Store(microseconds);
    this.resynchronize();
  }

  /** Gives a key its first value, before the run starts. */
  preset(key: string, value: string): void {
    for (const store of [this.initialData, this.primary.store, this.replica.store]) {
      store.apply([[key, { type: 'string', value, expiresAt: Infinity }]]);
    }
  }

  /** Makes the replica a copy of the primary, whatever it was before. */
  resynchronize(): void {
    const { primary, replica, world } = this;
    replica.isUp = replica.database.isReadOnly = true;
    replica.store.copyFrom(primary.store);
    for (const session of replica.sessions) session.onDemoted();
    this.replication = new Pipe(world.loop, () => world.plan.replicaLag);
    primary.onAcknowledged(primary.offset);
  }

  /** Promotes the replica as it is. The old primary takes writes until `resynchronize`. */
  promote(): void {
    [this.primary, this.replica] = [this.replica, this.primary];
    this.replication = undefined;
    this.primary.database.isReadOnly = false;
  }

  /** Call it once the primary has less than `former`. */
  noteLoss(former: Store, cause: 'failover' | 'restart'): void {
    this.lostDataAt = this.world.loop.now;
    this.world.events.emit('dataLost', this, former, cause);
  }

  private onExecuted(execution: Execution): void {
    const { server, changes, messages } = execution;
    this.world.events.emit('executed', execution, this);
    if (changes.length + messages.length === 0) return;
    if (server === this.primary) this.replicate(execution);
    else if (changes.length > 0) this.noteLoss(server.store, 'failover');
  }

  private replicate(execution: Execution): void {
    const { replication, primary, replica, world } = this;
    const { offset } = primary;
    const whileLinked = (action: () => void) => (): void => {
      if (this.replication === replication) action();
    };
    const acknowledge = whileLinked(() => primary.onAcknowledged(offset));
    replication?.send(
      whileLinked(() => {
        replica.follow(execution);
        world.loop.after(world.plan.replicaLag, acknowledge);
      }),
    );
  }
}
