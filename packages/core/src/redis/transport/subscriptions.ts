import { EventEmitter } from 'node:events';
import { Subscriber, type SubscriberConnection } from '@leasehold/pubsub';
import type { LeaseholdError } from '../../api/errors.js';
import { detach } from '../../context/context.js';
import type { Failure } from '../driver.js';
import { inBackground } from '../../util/timers.js';
import type { Connection } from './connection.js';
import { commandFailure } from './failures.js';
import type { NodeLink } from './node-link.js';

/** Pub/sub on one link. With sharded channels, it ends when its node loses a slot. */
class SubscriberLink extends EventEmitter implements SubscriberConnection {
  private readonly link: NodeLink;
  private readonly beganSharded: boolean;
  private isSharded: boolean;
  private isAskingRole = false;
  /** How requests reached Redis when this link was opened. */
  private readonly route: { socket: unknown; endedWriteLinks: number };

  constructor(
    private readonly connection: Connection,
    private readonly node: string,
  ) {
    super();
    this.route = { socket: connection.driver.socket, endedWriteLinks: connection.endedWriteLinks };
    this.isSharded = this.beganSharded = connection.pubsub !== 'classic';
    // Channels are shared by all dbs, so no SELECT is needed.
    this.link = connection.openLink(node, { db: 0 });
    this.link.onMessage = (channel, message) => this.emit('message', channel, message);
    this.link.onEnded = () => this.emit('end');
  }

  async subscribe(channel: string): Promise<unknown> {
    const { isSharded } = this;
    try {
      return await this.link.use((link) => link.subscribe(channel, isSharded));
    } catch (error) {
      // If the server lacks this kind of pub/sub, try the other. Scripts make the same choice on
      // such servers, or publish both kinds.
      const lacksKind = isSharded ? /unknown command/ : /not supported in cluster mode/;
      const mayChange =
        this.connection.settings.pubsub === 'auto' && isSharded === this.beganSharded;
      if (!mayChange || !lacksKind.test(String(error))) throw error;
      this.isSharded = !isSharded;
      this.connection.lacksShardedChannels ||= isSharded;
      return this.subscribe(channel);
    }
  }

  unsubscribe(channel: string): Promise<unknown> {
    return this.link.use((link) => link.unsubscribe(channel, this.isSharded));
  }

  ping(): Promise<unknown> {
    if (this.areRequestsRerouted) this.link.end();
    if (this.isSharded && this.connection.cluster && !this.isAskingRole) void this.leaveIfDemoted();
    return this.link.send('ping', []);
  }

  disconnect(): void {
    this.link.end();
  }

  /**
   * In a failover, a waiter can be refused by one server and subscribe on the other, and would then
   * sleep for a whole lease. Subscribing afresh makes it attempt again.
   */
  private get areRequestsRerouted(): boolean {
    const { cluster, driver, endedWriteLinks } = this.connection;
    if (cluster !== undefined || driver.state !== 'ready') return false;
    return driver.socket !== this.route.socket || endedWriteLinks !== this.route.endedWriteLinks;
  }

  /**
   * A demoted primary keeps its subscribers, but gets no messages until the new primary knows of
   * it.
   */
  private async leaveIfDemoted(): Promise<void> {
    this.isAskingRole = true;
    const info = this.connection.linkTo(this.node).send('info', ['replication']);
    const isDemoted = String(await info.catch(String)).includes('role:slave');
    if (isDemoted || this.node === '') this.link.end();
    this.isAskingRole = false;
  }
}

/** Hears what this connection's scripts publish. */
export class Subscriptions extends Subscriber {
  private lacksCommand = false;

  constructor(private readonly connection: Connection) {
    super({
      responseTimeout: connection.settings.responseTimeout,
      clock: inBackground(connection.timers.clock),
      detach,
      onBroken: () => connection.cluster?.refresh(),
      shardOf: (channel) => (connection.pubsub === 'classic' ? '' : connection.nodeOf(channel)),
      connect: (node) => new SubscriberLink(connection, node),
    });
    connection.onClusterFound.push(() => this.reconnect());
  }

  /** Behind a proxy a script publishes on its own shard, which a subscriber may not be on. */
  get areAvailable(): boolean {
    return !this.lacksCommand && this.connection.endpoint.kind !== 'proxy';
  }

  get areCounted(): boolean {
    return this.areAvailable && this.connection.countsSubscribers;
  }

  /**
   * Gives an error if the user lacks a right. If the server has no SUBSCRIBE at all, it gives none,
   * and waiters poll.
   */
  errorForRefusal(name: string, refusal: Failure): LeaseholdError | undefined {
    if (!/(unknown|unsupported) command .subscribe/i.test(refusal.message)) {
      return commandFailure(this.connection.address, name, refusal);
    }
    this.lacksCommand = true;
    return undefined;
  }
}
