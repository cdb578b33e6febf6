import type { EventEmitter } from 'node:events';
import { type Cluster, Redis, type RedisOptions } from 'ioredis';
import type { Settings } from '../arguments/client-options.js';
import { commandFailure } from './failures.js';

const LONGEST_RECONNECT_PAUSE = 500;

export interface ReadinessListener {
  /** Commands can be sent, or the connection has ended for good and they will fail at once. */
  onSettled(): void;
  onError(error: Error): void;
}

/** The connection that commands go through: the user's where it will do, otherwise our own. */
export class Connection {
  readonly redis: Redis | Cluster;
  readonly keyPrefix: string;
  readonly isCluster: boolean;
  /** Where Redis is, for messages. It never holds a password. */
  readonly address: string;
  /** Whether Redis has ever been reached. Until then a failure suggests a wrong address. */
  everConnected = false;
  private readonly owned: boolean;

  constructor(
    private readonly settings: Settings,
    private readonly connectionName: string,
    onError: (error: Error) => void,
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
    this.owned = !('client' in source) || this.redis !== given;
    this.address = addressOf(given);
    if (this.owned) {
      this.emitter.on('error', (error: Error) =>
        onError(commandFailure(this.address, undefined, error)),
      );
    }
  }

  /** Whether a command would be written now rather than queued. ioredis-mock has no status. */
  get isReady(): boolean {
    const status: string | undefined = this.redis.status;
    const ready = status === 'ready' || status === undefined;
    this.everConnected ||= ready;
    return ready;
  }

  get hasEnded(): boolean {
    return this.redis.status === 'end';
  }

  /** Reports on a connection that is not ready, until the returned function is called. */
  watchReadiness(listener: ReadinessListener): () => void {
    const onSettled = (): void => listener.onSettled();
    const onError = (error: Error): void => listener.onError(error);
    this.emitter.on('ready', onSettled).on('end', onSettled).on('error', onError);
    // As ioredis does at a lazy connection's first command. Failures arrive as 'error'.
    if (this.redis.status === 'wait') this.redis.connect().catch(() => undefined);
    return () => this.emitter.off('ready', onSettled).off('end', onSettled).off('error', onError);
  }

  /** The socket that serves a slot. If it changes while a command is out, ioredis resends. */
  socketFor(slot: number): unknown {
    if (!this.isCluster) return (this.redis as Redis).stream;
    const cluster = this.redis as Cluster;
    const primary = cluster.slots[slot]?.[0];
    const node = cluster
      .nodes()
      .find(({ options }) => `${options.host}:${options.port}` === primary);
    return node?.stream ?? Symbol('unknown');
  }

  /** A connection for pub/sub that ends at its first failure; the subscriber then opens another. */
  openSubscriber(): Redis {
    const nodes = this.isCluster ? (this.redis as Cluster).nodes() : [this.redis as Redis];
    const node = nodes[Math.floor(Math.random() * nodes.length)] as Redis;
    return node.duplicate({
      connectionName: this.connectionName,
      lazyConnect: false,
      enableOfflineQueue: true,
      enableReadyCheck: false,
      enableAutoPipelining: false,
      autoResubscribe: false,
      retryStrategy: () => null,
      sentinelRetryStrategy: () => null,
      disconnectTimeout: 0,
    });
  }

  close(): void {
    if (this.owned) this.redis.disconnect();
  }

  private get emitter(): EventEmitter {
    return this.redis;
  }

  private defaults(): RedisOptions {
    return {
      connectionName: this.connectionName,
      // Replaces a silent connection, which TCP alone would keep for many minutes.
      socketTimeout: this.settings.responseTimeout,
      connectTimeout: this.settings.responseTimeout,
      retryStrategy: (attempt) => Math.min(attempt * 20, LONGEST_RECONNECT_PAUSE),
      // Otherwise closing a broken connection leaves a timer behind for two seconds.
      disconnectTimeout: 0,
    };
  }
}

function openLazily(url: string | undefined, options: RedisOptions): Redis {
  const lazy = { ...options, lazyConnect: true };
  return url === undefined ? new Redis(lazy) : new Redis(url, lazy);
}

function withoutPrefix(redis: Redis | Cluster): Redis | Cluster {
  const overrides = { keyPrefix: '', lazyConnect: true };
  if (!redis.isCluster) return (redis as Redis).duplicate({ ...overrides, disconnectTimeout: 0 });
  const cluster = redis as Cluster;
  const redisOptions = { ...cluster.options.redisOptions, keyPrefix: '' };
  return cluster.duplicate([], { ...overrides, redisOptions });
}

function addressOf(redis: Redis | Cluster): string {
  type Node = { host?: string; port?: number };
  const show = ({ host, port }: Node): string => `${host ?? '127.0.0.1'}:${port ?? 6379}`;
  if (redis.isCluster) {
    const { startupNodes } = redis as unknown as { startupNodes: (string | number | Node)[] };
    const nodes = startupNodes.map((node) =>
      typeof node === 'object' ? show(node) : String(node).replace(/^.*@|[?].*$/g, ''),
    );
    return `the cluster of ${nodes.join(', ')}`;
  }
  const { options } = redis as Redis;
  if (options.sentinels)
    return `${options.name} (sentinels ${options.sentinels.map(show).join(', ')})`;
  return options.path ?? show(options);
}
