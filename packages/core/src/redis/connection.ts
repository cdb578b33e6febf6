import type { EventEmitter } from 'node:events';
import type { Cluster, Redis, RedisOptions } from 'ioredis';
import type { PubSubMode, ReplicaOptions, Settings } from '../arguments/client-options.js';
import { ClusterMap } from './cluster-map.js';
import { commandFailure } from './failures.js';
import { addressOf, dbOf, openLazily, withoutPrefix } from './ioredis-clients.js';
import { NodeLink } from './node-link.js';

const LONGEST_RECONNECT_PAUSE = 500;
/** What lua/prelude.lua publishes with. */
const PUBLISH_COMMANDS = { auto: 'auto', classic: 'publish', sharded: 'spublish' };

/** ioredis's state beyond its declared interface. */
interface Internals {
  socketTimeoutTimer?: NodeJS.Timeout;
}

export interface ReadinessListener {
  /** Commands can be sent, or the connection has ended for good and they will fail at once. */
  readonly onSettled: () => void;
  readonly onError: (error: Error) => void;
}

/** The connection that commands go through: the user's where it will do, otherwise our own. */
export class Connection {
  redis: Redis | Cluster;
  readonly keyPrefix: string;
  readonly isCluster: boolean;
  readonly cluster: ClusterMap | undefined;
  /** It is 'auto' only on a cluster, where each node's version decides. */
  readonly pubsub: PubSubMode;
  readonly publishCommand: string;
  readonly replicas: ReplicaOptions | undefined;
  /** Where Redis is, for messages. It never holds a password. */
  readonly address: string;
  /** Whether Redis has ever been reached. Until then a failure suggests a wrong address. */
  everConnected = false;
  private owned = false;
  private readonly hasDbs: boolean;
  private closed = false;
  private demotedSocket: unknown;

  constructor(
    private readonly settings: Settings,
    private readonly connectionName: string,
    private readonly onError: (error: Error) => void,
  ) {
    const source = settings.redis;
    const given =
      'client' in source
        ? source.client
        : openLazily(source.url, { ...this.defaults(), ...source.options });
    const ioredisPrefix = given.options.keyPrefix ?? '';
    this.isCluster = given.isCluster === true;
    this.keyPrefix = ioredisPrefix + settings.keyPrefix;
    // ioredis would put its prefix before companion keys too, where Redisson does not look.
    this.redis = ioredisPrefix === '' ? given : withoutPrefix(given);
    this.address = addressOf(given);
    this.cluster = this.isCluster ? new ClusterMap(this.redis as Cluster) : undefined;
    // ioredis-mock has no status, and neither replicas nor sharded channels.
    const isMock = (given.status as string | undefined) === undefined;
    const isClassic = isMock || (settings.pubsub === 'auto' && !this.isCluster);
    this.pubsub = isClassic ? 'classic' : settings.pubsub;
    this.publishCommand = PUBLISH_COMMANDS[this.pubsub];
    this.replicas = isMock ? undefined : settings.replicas;
    this.hasDbs = !isMock && !this.isCluster;
    if (!('client' in source) || this.redis !== given) this.own();
  }

  /** Whether a command would be written now rather than queued. ioredis-mock has no status. */
  get isReady(): boolean {
    const status: string | undefined = this.redis.status;
    const ready = status === 'ready' || status === undefined;
    this.everConnected ||= ready;
    return ready;
  }

  /** The db that the connection is meant to be in. */
  get db(): number {
    return this.hasDbs ? dbOf(this.redis as Redis) : 0;
  }

  get hasEnded(): boolean {
    return this.redis.status === 'end';
  }

  /** Reports on a connection that is not ready, until the returned function is called. */
  watchReadiness(listener: ReadinessListener): () => void {
    const { emitter } = this;
    const { onSettled } = listener;
    // A cluster's own error says only that every node failed.
    const onError = (error: Error & { lastNodeError?: Error }): void =>
      listener.onError(error.lastNodeError ?? error);
    emitter.on('ready', onSettled).on('end', onSettled).on('error', onError);
    // As ioredis does at a lazy connection's first command. Failures arrive as 'error'.
    if (this.redis.status === 'wait') this.redis.connect().catch(() => undefined);
    return () => {
      emitter.off('ready', onSettled).off('end', onSettled).off('error', onError);
    };
  }

  /** Outside a cluster, the socket in use. If it changes while a command is out, ioredis resends. */
  get socket(): unknown {
    return (this.redis as Redis).stream;
  }

  /** Leaves a server that may no longer be the primary. The user's client stays as it is. */
  findNewPrimary(socket: unknown): void {
    if (socket !== this.socket || socket === this.demotedSocket || !this.isReady) return;
    this.demotedSocket = socket;
    if (this.owned) return this.redis.disconnect(true);
    const overrides = { ...this.defaults(), db: this.db, lazyConnect: true };
    this.redis = (this.redis as Redis).duplicate(overrides);
    this.own();
  }

  /** A server that has gone silent may have been replaced, and TCP would not say so for minutes. */
  onSilence(): void {
    if (this.cluster !== undefined) return this.cluster.refresh();
    const { sentinels, socketTimeout } = (this.redis as Redis).options;
    if (sentinels && socketTimeout === undefined) this.findNewPrimary(this.socket);
  }

  /** A link to a cluster's node, or else to the primary, on which a command may block for a time. */
  openLink(node: string, blockingTime: number): NodeLink {
    const redis = this.openOnce(node, this.isCluster ? {} : { db: this.db });
    return new NodeLink(redis, this.publishCommand, this.settings.responseTimeout + blockingTime);
  }

  /** A connection for pub/sub, which knows no db. On a cluster, an empty `node` means any. */
  openSubscriber(node: string): Redis {
    return this.openOnce(node, { db: 0 });
  }

  close(): void {
    this.closed = true;
    this.cluster?.close();
    if (this.owned) this.redis.disconnect();
  }

  private get emitter(): EventEmitter {
    return this.redis;
  }

  /** A connection that ends at its first failure; whoever asked for it then opens another. */
  private openOnce(node: string, more: RedisOptions): Redis {
    const options = {
      connectionName: this.connectionName,
      keyPrefix: '',
      lazyConnect: false,
      enableOfflineQueue: true,
      enableReadyCheck: false,
      enableAutoPipelining: false,
      autoResubscribe: false,
      stringNumbers: false,
      readOnly: false,
      reconnectOnError: null,
      retryStrategy: () => null,
      sentinelRetryStrategy: () => null,
      commandTimeout: undefined,
      socketTimeout: undefined,
      disconnectTimeout: 0,
      ...more,
    };
    return this.cluster?.open(node, options) ?? (this.redis as Redis).duplicate(options);
  }

  private own(): void {
    const { emitter } = this;
    this.owned = true;
    emitter.on('error', (error: Error) => {
      // ioredis gives up for good if a failover is announced while it is asking for the primary.
      if (error.message === 'Connection is closed.') return process.nextTick(() => this.revive());
      this.onError(commandFailure(this.address, undefined, error));
    });
    // ioredis 5 leaves this timer running, to destroy the next socket or keep the process alive.
    emitter.on('close', () => {
      clearTimeout((emitter as Internals).socketTimeoutTimer);
      (emitter as Internals).socketTimeoutTimer = undefined;
    });
  }

  private revive(): void {
    if (this.hasEnded && !this.closed) this.redis.connect().catch(() => undefined);
  }

  private defaults(): RedisOptions {
    return {
      connectionName: this.connectionName,
      // Replaces a silent connection, which TCP alone would keep for many minutes.
      socketTimeout: this.settings.responseTimeout,
      connectTimeout: this.settings.responseTimeout,
      sentinelCommandTimeout: this.settings.responseTimeout,
      // A replaced primary that is still up takes writes until a sentinel gets round to it.
      failoverDetector: true,
      retryStrategy: (attempt) => Math.min(attempt * 20, LONGEST_RECONNECT_PAUSE),
      // Otherwise closing a broken connection leaves a timer behind for two seconds.
      disconnectTimeout: 0,
    };
  }
}
