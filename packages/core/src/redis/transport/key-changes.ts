import { EventEmitter } from 'node:events';
import { Subscriber, type SubscriberConnection } from '@leasehold/pubsub';
import { detach } from '../../context/context.js';
import { CLOSED, Failure } from '../driver.js';
import { inBackground } from '../../util/timers.js';
import type { Connection } from './connection.js';
import { isRefusal } from './failures.js';
import hasFieldsLua from './has-fields.lua.js';
import type { NodeLink } from './node-link.js';

// One key can have thousands of readers, and a script for all of them would hold Redis up.
const MOST_READ_AT_ONCE = 1_024;

const INVALIDATIONS = '__redis__:invalidate';

/**
 * Redis's client tracking on one server, presented as pub/sub with keys for channels. It takes two
 * links, because in RESP2 a connection that has subscribed cannot read keys.
 */
class TrackingLink extends EventEmitter implements SubscriberConnection {
  readonly keys = new Set<string>();
  readonly reader: NodeLink;
  private readonly subscriber: NodeLink;
  private readonly started: Promise<unknown>;

  private readonly socket: unknown;

  constructor(
    private readonly connection: Connection,
    node: string,
    onRefused: () => void,
  ) {
    super();
    this.socket = connection.driver.socket;
    const options = { isPlain: true, needsResp2: true };
    this.reader = connection.openLink(node, options);
    this.subscriber = connection.openLink(node, { ...options, db: 0 });
    this.reader.onEnded = this.subscriber.onEnded = () => this.emit('end');
    this.subscriber.onMessage = (_, key) => {
      // FLUSHDB and FLUSHALL name no key, so every key has changed.
      for (const each of key === '' ? [...this.keys] : [key]) this.emit('message', each, '');
    };
    this.started = this.start().catch((failure: Failure) => {
      // These are worth a retry: the password may be changing, or the subscribing link has dropped.
      if (
        !isRefusal(failure) ||
        /NOAUTH|WRONGPASS|redirect to does not exist/.test(failure.message)
      ) {
        throw new Failure('unknown', failure.cause);
      }
      onRefused();
      // `Subscriber` recognises a refusal by NOPERM, whatever the server said.
      throw new Failure('rejected', 'NOPERM no client tracking');
    });
  }

  subscribe(key: string): Promise<unknown> {
    this.keys.add(key);
    return this.started;
  }

  /** Sends nothing, since Redis stops tracking a key by itself at its next change. */
  unsubscribe(key: string): Promise<unknown> {
    return Promise.resolve(this.keys.delete(key));
  }

  ping(): Promise<unknown> {
    const { cluster, driver } = this.connection;
    // The shared connection was replaced, and may lead to another primary than these links do.
    if (cluster === undefined && driver.socket !== this.socket) this.disconnect();
    return Promise.all([this.subscriber.send('ping', []), this.reader.send('ping', [])]);
  }

  disconnect(): void {
    this.subscriber.end();
    this.reader.end();
  }

  private async start(): Promise<void> {
    const id = String(await this.subscriber.send('client', ['id']));
    await this.subscriber.use((link) => link.subscribe(INVALIDATIONS, false));
    await this.reader.send('client', ['tracking', 'on', 'redirect', id]);
  }
}

/** Hears of the next change to each key that has been subscribed to, and then `read`. */
export class KeyChanges extends Subscriber {
  private readonly byNode = new Map<string, TrackingLink>();
  private isRefused = false;

  constructor(private readonly connection: Connection) {
    super({
      responseTimeout: connection.settings.responseTimeout,
      clock: inBackground(connection.timers.clock),
      detach,
      onBroken: () => connection.cluster?.refresh(),
      shardOf: (key) => connection.nodeOf(key),
      connect: (node) => {
        const link = new TrackingLink(connection, node, () => {
          this.isRefused = true;
          // Disconnect later, so that the listeners first hear of the refusal.
          connection.timers.clock.setImmediate(() => link.disconnect());
        });
        this.byNode.set(node, link);
        return link;
      },
    });
    connection.onClusterFound.push(() => this.reconnect());
  }

  /**
   * Only on a single server or a cluster. Behind anything else, two links may reach two servers.
   */
  get areAvailable(): boolean {
    const { endpoint, driver } = this.connection;
    const isDirect = endpoint.kind === 'server' || endpoint.kind === 'cluster';
    return isDirect && driver.topology !== 'memory' && !this.isRefused;
  }

  /**
   * Asks to hear of the next change to keys that may share a script call. Resolves with whether each
   * is a hash that has its field, or a string of that value.
   */
  async read(targets: { key: string; field: string | undefined }[]): Promise<boolean[]> {
    if (targets.length > MOST_READ_AT_ONCE) {
      const parts = [targets.slice(0, MOST_READ_AT_ONCE), targets.slice(MOST_READ_AT_ONCE)];
      return (await Promise.all(parts.map((part) => this.read(part)))).flat();
    }
    const { connection } = this;
    const keys = targets.map(({ key }) => key);
    const link = this.byNode.get(connection.nodeOf(keys[0] as string));
    if (link === undefined || !keys.every((key) => link.keys.has(key))) {
      // The keys are tracked on another node, so their slot has moved.
      this.reconnect();
      throw new Failure('not sent', CLOSED);
    }
    const fields = targets.map(({ field }) => field ?? '');
    const [, reply] = await Promise.all([
      link.reader.send('exists', keys),
      link.reader.send('eval', [...hasFieldsLua, '1', keys[0] as string, ...keys, ...fields]),
    ]).catch((failure: Failure) => {
      if (failure.message.startsWith('MOVED')) connection.cluster?.refresh();
      throw failure;
    });
    return (reply as unknown[]).map((each) => Number(each) === 1);
  }
}
