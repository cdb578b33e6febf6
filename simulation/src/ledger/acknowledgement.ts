import { actionsOf, isAttempt } from '../network/requests.js';
import type { Deployment } from '../redis/deployment.js';
import type { Execution, Server } from '../redis/server.js';
import type { Request } from '../redis/request.js';
import type { Environment } from '../world/environment.js';
import { DRIFT, type Process } from '../world/process.js';
import type { Held, Stake } from './held.js';
import type { Ledger } from './ledger.js';

/** How long a client grants nothing after it has found that a primary has lost its last replica. */
export const REPLICA_LOSS_PAUSE = 2_000;
/** How long a client may go without noticing a new replica. */
const NOTICE = 3_000 / (1 - DRIFT);
const LOOK_INTERVAL = 1_000 / (1 - DRIFT);
/** How long a WAIT may take that only looks for a replica. */
const LONGEST_LOOK = 250;

/** A time for which one server has shown a replica as online. */
interface Span {
  readonly server: Server;
  /** It changes with a restart or a promotion. */
  readonly replicationId: string;
  /** From when a client could have found it. */
  from: number;
  until: number;
  /** When each process was first told of it. */
  readonly seenAt: Map<Process, number>;
  /** The processes that have seen it or made an attempt during it, and may not know that it is over. */
  readonly users: Set<Process>;
}

/** A request that wrote an owner to a server. */
interface Origin {
  readonly request: Request;
  readonly at: number;
  readonly offset: number;
  /** The server's latest time with an online replica, since its last restart or promotion. */
  readonly span: Span | undefined;
}

/** What a failover must leave of one grant, and of the local holders that follow it. */
export interface Durability {
  /** The lock may be in any of these names. */
  readonly owners: Set<string>;
  /** The end of the lease that was acknowledged. Renewals wait for no replica. */
  until: number;
}

/** Works out which grants `replicas: 'auto'` must have had acknowledged. */
export class Acknowledgement {
  readonly isAutomatic: boolean;
  private readonly spans = new Map<Server, Span>();
  private readonly origins = new Map<string, Origin[]>();
  /** The server that has most lately run an attempt which names an owner. */
  private readonly lastAskedOf = new Map<string, Server>();
  private readonly durable = new Map<string, Durability | undefined>();
  private readonly sightings = new WeakMap<Request, Span>();

  constructor(
    private readonly world: Environment,
    private readonly ledger: Ledger,
  ) {
    const { events, plan } = world;
    this.isAutomatic = plan.settings.replicas === undefined && plan.server.refuses !== 'wait';
    if (!this.isAutomatic) return;
    events.on('replicaChanged', (server) => this.onReplicaChanged(server));
    events.on('executed', (execution, deployment) => this.onExecuted(execution, deployment));
    events.on('timePassed', () => {
      for (const span of this.spans.values())
        if (this.seemsGone(span.server)) span.from = world.loop.now;
    });
    events.on('answered', (request) => this.onAnswered(request));
    events.on('granted', (held) => held.belief.stakes.forEach((each) => this.judge(held, each)));
  }

  durabilityOf({ owner }: Stake): Durability | undefined {
    return this.durable.get(owner);
  }

  /** When the replica was lost that never had this stake, if its holder had known of that replica. */
  unacknowledgedSince({ thread }: Held, { owner }: Stake): number | undefined {
    const origins = this.origins.get(owner) ?? [];
    const [{ span, request, offset } = {} as Partial<Origin>] = origins;
    if (span === undefined || origins.length > 1 || this.spanOf(span.server) !== span) return;
    // A promoted replica that had the grant after all has confirmed it.
    if ((this.lastAskedOf.get(owner) ?? span.server) !== span.server) return;
    const wasKnown = (span.seenAt.get(thread.process) ?? Infinity) < (request as Request).sentAt;
    const isMissing = span.server.replication.acknowledged < (offset as number);
    return wasKnown && isMissing && span.until < Infinity ? span.until : undefined;
  }

  private spanOf(server: Server): Span | undefined {
    const span = this.spans.get(server);
    return span?.replicationId === server.replication.id ? span : undefined;
  }

  private onReplicaChanged(server: Server): void {
    const { now, steps } = this.world.loop;
    const { replica, id } = server.replication;
    const span = this.spans.get(server);
    if (span?.until === Infinity) span.until = now;
    if (replica !== 'online') return;
    const from = steps === 0 ? -Infinity : now;
    this.spans.set(server, {
      server,
      replicationId: id,
      from,
      until: Infinity,
      seenAt: new Map(),
      users: new Set(),
    });
  }

  private onExecuted({ server, request, reply, changes }: Execution, where: Deployment): void {
    const { loop } = this.world;
    const span = this.spanOf(server);
    if (span && typeof reply === 'string' && reply.includes('state=online'))
      this.sightings.set(request, span);
    // Any write that waits for a replica can show its sender that there is none, as a release can.
    const mayFindLoss = actionsOf(request).some(isAttempt) || request.words.includes('replicate');
    if (span && mayFindLoss) this.onAttempt(span, request.sender);
    for (const { args } of actionsOf(request).filter(isAttempt))
      for (const argument of args) this.lastAskedOf.set(argument, server);
    // A request with no actions is a foreign client's, and those never wait for a replica.
    if (changes.length === 0 || actionsOf(request).length === 0) return;
    const before = [...server.store.rewind(changes)].at(-1) ?? server.store;
    const origin = { request, at: loop.now, offset: server.replication.offset, span };
    for (const resource of this.ledger.resources) {
      if (resource.deployment !== where) continue;
      const known = resource.endsIn(before);
      for (const owner of resource.endsIn(server.store).keys()) {
        if (!known.has(owner))
          this.origins.set(owner, [...(this.origins.get(owner) ?? []), origin]);
      }
    }
  }

  /** An idle client cannot tell how long ago a replica was lost, so its pause starts as it finds out. */
  private onAttempt({ until, users }: Span, process: Process): void {
    if (until === Infinity) return void users.add(process);
    if (users.has(process)) this.world.allFaults.record(REPLICA_LOSS_PAUSE);
    // An attempt that is refused tells it nothing, unless a new look is due.
    if (this.world.loop.now > until + LOOK_INTERVAL) users.delete(process);
  }

  private onAnswered(request: Request): void {
    const span = this.sightings.get(request);
    if (span === undefined || span.seenAt.has(request.sender)) return;
    span.seenAt.set(request.sender, this.world.loop.now);
    span.users.add(request.sender);
  }

  /** Without INFO and before Redis 7.2, a replica that lags for longer than a look seems gone. */
  private seemsGone({ replication, store }: Server): boolean {
    const { server, settings } = this.world.plan;
    const look = Math.min(LONGEST_LOOK, settings.responseTimeout / 4);
    const looksByWait = server.refuses === 'info' && server.waitsFor === 'all writes';
    return looksByWait && store.now - replication.behindSince > look;
  }

  private judge({ thread, call }: Held, { owner, predecessors = [], validUntil }: Stake): void {
    // A re-entry has the same owner as its outer level, which has been judged already.
    if (this.durable.has(owner)) return;
    const predecessor = predecessors.findLast((each) => this.durable.has(each));
    if (predecessor !== undefined) {
      const inherited = this.durable.get(predecessor);
      // A swap may also name a successor whose call failed before it started.
      for (const each of [...predecessors, owner]) inherited?.owners.add(each);
      return void this.durable.set(owner, inherited);
    }
    const origins = this.origins.get(owner) ?? [];
    const hadToWait = ({ span, request }: Origin): boolean =>
      span?.until === Infinity &&
      Math.min(span.from + NOTICE, span.seenAt.get(thread.process) ?? Infinity) < request.sentAt;
    const lease = call.lease ?? this.world.plan.settings.watchdogTimeout;
    const until = Math.min(validUntil, ...origins.map(({ at }) => at + lease - 1));
    // A group may start after a member's swap has been answered, when no predecessor shows the relay.
    const isRelayedMember = ({ request }: Origin): boolean =>
      call.resources.length > 1 &&
      actionsOf(request).some(({ action, args }) => action === 'swap' && args.includes(owner));
    const isDurable =
      origins.length > 0 && origins.every(hadToWait) && !origins.some(isRelayedMember);
    this.durable.set(owner, isDurable ? { owners: new Set([owner]), until } : undefined);
  }
}
