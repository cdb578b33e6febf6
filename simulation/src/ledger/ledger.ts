import { actionsOf } from '../network/requests.js';
import type { Deployment } from '../redis/deployment.js';
import type { Execution } from '../redis/server.js';
import type { Store } from '../redis/store.js';
import type { Environment } from '../world/environment.js';
import { type Call, codeOf, type Outcome, type Thread } from './call.js';
import { type Held, limitOf } from './held.js';
import { Resource, type Traits } from './resource.js';

/** What the owners of other clients start with. They never wait for replicas. */
export const FOREIGN = 'foreign';

type Grant = Omit<
  Held,
  'belief' | 'grantedAt' | 'owners' | 'predecessors' | 'isReleasing' | 'thread' | 'label'
>;

/** What callers have asked for and believe, beside what Redis has. Workloads write, checks read. */
export class Ledger {
  readonly resources: Resource[] = [];
  readonly calls = new Set<Call>();
  readonly holds = new Set<Held>();
  /**
   * The threads in which a `maxHold` has run out. At any level of re-entry, that ends the whole
   * hold.
   */
  readonly outOfTime = new WeakSet<Thread>();
  /**
   * The receipts of the forced unlocks that have run. A resent copy must not excuse a later hold.
   */
  private readonly forced = new Set<string | undefined>();

  constructor(private readonly world: Environment) {
    world.events.on('executed', (execution, where) => this.onExecuted(execution, where));
    world.events.on('dataLost', (where, former, cause) => this.onDataLost(where, former, cause));
    world.events.on('step', () => this.holds.forEach((held) => this.observe(held)));
  }

  declare(name: string, traits: Traits, deployment = this.world.deployments[0]): Resource {
    const resource = new Resource(name, deployment, traits);
    this.resources.push(resource);
    return resource;
  }

  begin(details: Omit<Call, 'startedAt'>): Call {
    const { loop, trace, events } = this.world;
    const call = { ...details, startedAt: loop.now };
    trace.add(call.thread.name, `calls ${call.label}`);
    this.calls.add(call);
    events.emit('callBegan', call);
    return call;
  }

  /** Only a call's first outcome counts. */
  end(call: Call, outcome: Outcome): void {
    if (!this.calls.delete(call)) return;
    const result = typeof outcome === 'string' ? outcome : (codeOf(outcome.error) ?? outcome.error);
    this.world.trace.add(call.thread.name, `${call.label}: ${String(result)}`);
    this.world.events.emit('callEnded', call, outcome);
  }

  /** Records a call from start to end. `false` and `null` mean busy if it is an attempt. */
  async record<T>(details: Omit<Call, 'startedAt'>, act: () => Promise<T>): Promise<T | undefined> {
    const call = this.begin(details);
    try {
      const result = await act();
      this.end(call, call.weight > 0 && (result === false || result === null) ? 'busy' : 'done');
      return result;
    } catch (error) {
      this.end(call, { error });
      return undefined;
    }
  }

  grant(grant: Grant): Held {
    const { call } = grant;
    const { thread } = call;
    const label = `hold from ${call.label}`;
    const belief = grant.look();
    const held: Held = {
      ...grant,
      thread,
      label,
      belief,
      grantedAt: this.world.loop.now,
      owners: new Map(),
      predecessors: new Map(),
      isReleasing: false,
    };
    this.end(call, 'done');
    this.holds.add(this.observe(held));
    this.world.trace.add(thread.name, () => {
      const owners = belief.stakes.map(({ owner }) => owner).join(' ');
      return `holds as ${owners} until ${belief.validUntil.toFixed(3)}`;
    });
    this.world.events.emit('granted', held);
    return held;
  }

  async release(held: Held, act: () => Promise<unknown>, label = 'release'): Promise<void> {
    const { thread, call } = this.observe(held);
    held.isReleasing = true;
    const details = { thread, label, resources: call.resources, wait: 0, weight: 0 };
    const hasResolved = await this.record(details, () => act().then(() => true));
    this.holds.delete(held);
    if (hasResolved) this.world.events.emit('released', held);
  }

  /** The calls that wait for something, in processes that still run. */
  *waiting(): Generator<Call> {
    for (const call of this.calls) {
      if (call.weight > 0 && call.thread.process.state !== 'dead') yield call;
    }
  }

  private observe(held: Held): Held {
    if (held.thread.process.state === 'dead') this.holds.delete(held);
    if (!held.isReleasing && this.world.loop.now >= limitOf(held).earliest)
      this.outOfTime.add(held.thread);
    held.belief = held.look();
    for (const { owner, resource, predecessors = [] } of held.belief.stakes) {
      held.owners.set(owner, resource);
      for (const predecessor of predecessors) held.predecessors.set(predecessor, resource);
    }
    return held;
  }

  private onExecuted(execution: Execution, deployment: Deployment): void {
    const { server, request, changes } = execution;
    if (changes.length === 0) return;
    const forcings = actionsOf(request).filter(
      ({ action, keys }) => action.startsWith('forceUnlock') && !this.forced.has(keys.at(-1)),
    );
    const isPrimary = server === deployment.primary;
    if (isPrimary) for (const { keys } of forcings) this.forced.add(keys.at(-1));
    for (const resource of this.resourcesOn(deployment)) {
      const before = resource.claims;
      // A primary that has been deposed changes no claim, but its own holders can be forced out.
      const hasChanged = isPrimary && resource.refresh(this.world.loop.now, request);
      if (forcings.some(({ name }) => name === resource.name)) {
        // The same batch may have granted or extended what it then forced open.
        for (const past of server.store.rewind(changes)) {
          for (const [owner, end] of resource.endsIn(past)) {
            if (end < Infinity) resource.excuse(owner, end);
            if (end > resource.endOf(owner)) resource.voided.add(owner);
          }
        }
      }
      if (hasChanged) this.world.events.emit('claimsChanged', resource, before, execution);
    }
  }

  private onDataLost(deployment: Deployment, former: Store, cause: 'failover' | 'restart'): void {
    const mustSurvive = cause === 'failover' && this.world.plan.countsReplicas;
    this.forced.clear();
    for (const resource of this.resourcesOn(deployment)) {
      resource.refresh(this.world.loop.now, undefined);
      for (const [owner, endsAt] of resource.endsIn(former)) {
        if (!mustSurvive || owner.startsWith(FOREIGN)) resource.excuse(owner, endsAt);
        if (cause === 'restart') resource.voided.add(owner);
        if (!resource.claims.has(owner)) resource.dropped.add(owner);
      }
    }
  }

  private resourcesOn(deployment: Deployment): Resource[] {
    return this.resources.filter((resource) => resource.deployment === deployment);
  }
}
