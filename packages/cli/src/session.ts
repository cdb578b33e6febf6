import { type EventEmitter, once } from 'node:events';
import { type Client, type ClientOptions, createClient } from '@leasehold/core';
import {
  addressOf,
  CLUSTER,
  type Endpoint,
  type Link,
  type LinkListener,
  linkOver,
  type Location,
  nodesOf,
  NO_RECONNECT,
  openCluster,
  openRedis,
  optionsFor,
  PLAIN_HANDSHAKE,
  probeWith,
  SERVER,
  UNKNOWN,
} from '@leasehold/core/dist/internal.js';
import { Cluster, type Redis, type RedisOptions } from 'ioredis';
import { EXIT, Failure, messageOf } from './failure.js';
import { locationOf, type TargetFlags } from './target.js';

export interface SessionOptions extends TargetFlags {
  readonly timeout: number;
  readonly json?: boolean;
}

// Leaves time to report a silent server within the timeout.
const CONNECT_SHARE = 0.9;

function isReply(error: unknown): boolean {
  return error instanceof Error && error.name === 'ReplyError';
}

/** A server that is loading or busy, or forbids a greeting, may still serve the command. */
function ignoreIfTemporary(error: Error): undefined {
  if (!isReply(error) || /NOAUTH|WRONGPASS|invalid password/.test(error.message)) throw error;
}

/** One invocation's connections to Redis. */
export class Session {
  /** For the commands that Leasehold has no call for. It adds no prefix. */
  redis!: Redis | Cluster;
  endpoint: Endpoint = UNKNOWN;
  readonly prefix: string;
  private readonly clients: Client[] = [];
  private readonly connections: (Redis | Cluster)[] = [];
  private isClosed = false;

  private constructor(
    readonly options: SessionOptions,
    private readonly location: Location,
  ) {
    this.prefix = location.keyPrefix;
  }

  static async open(options: SessionOptions): Promise<Session> {
    const session = new Session(options, locationOf(options));
    try {
      session.redis = await session.answerTo(session.connect(), options.timeout * CONNECT_SHARE);
      return session;
    } catch (error) {
      await session.close();
      throw error;
    }
  }

  /** A proxy may hang up on any command that names no key. */
  get isProxy(): boolean {
    return this.endpoint.kind === 'proxy';
  }

  createClient(options?: ClientOptions): Client {
    const client = createClient({
      redis:
        this.redis instanceof Cluster
          ? this.redis
          : { ...optionsFor(this.location), keyPrefix: '' },
      keyPrefix: this.prefix,
      responseTimeout: this.options.timeout,
      ...options,
    });
    this.clients.push(client);
    return client;
  }

  /** Puts a time limit on a direct command, and turns its error into a `Failure`. */
  async answerTo<T>(command: Promise<T>, timeout = this.options.timeout): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    const silence = new Promise<never>((_, reject) => {
      timer = setTimeout(reject, timeout, new Error(`no answer within ${Math.round(timeout)} ms`));
    });
    try {
      return await Promise.race([command, silence]);
    } catch (error) {
      if (error instanceof Failure) throw error;
      const server = `Redis at ${addressOf(this.location.server)}`;
      const reason = messageOf(error).replace(/\.$/, '');
      if (reason.startsWith('NOAUTH')) {
        const advice = 'Put it in the URL, or for sentinels in REDIS_SENTINEL_PASSWORD.';
        throw new Failure(EXIT.refused, `${server} needs a password. ${advice}`);
      }
      throw isReply(error)
        ? new Failure(EXIT.refused, `${server} refused a request: ${reason}.`)
        : new Failure(EXIT.unavailable, `${server} is unavailable: ${reason}.`);
    } finally {
      clearTimeout(timer);
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all(this.clients.map((client) => client.close()));
    for (const connection of this.connections) connection.disconnect();
  }

  private async connect(): Promise<Redis | Cluster> {
    const { server, db } = this.location;
    const address = addressOf(server);
    if (server.kind === 'sentinel') this.endpoint = SERVER;
    else this.endpoint = server.kind === 'cluster' ? CLUSTER : await this.probe();
    const { kind } = this.endpoint;
    if (kind === 'sentinel') {
      throw new Failure(EXIT.usage, `${address} is a sentinel. Add --sentinel NAME.`);
    }
    if (kind === 'proxy' && db !== 0) {
      throw new Failure(EXIT.refused, `Redis at ${address} is a proxy, which has only db 0.`);
    }
    if (kind === 'cluster') return this.connectToCluster();

    const redis = this.openOnce({
      // So that one silent sentinel leaves time to ask the next.
      sentinelCommandTimeout: this.options.timeout / (nodesOf(server).length + 1),
    });
    // ioredis only emits a refused SELECT, and would carry on in db 0.
    const failed = once(redis, 'error').then(([error]) => Promise.reject(error));
    await Promise.race([failed, redis.ping().catch(ignoreIfTemporary)]);
    return redis;
  }

  private async probe(): Promise<Endpoint> {
    const open = (to: LinkListener): Link => linkOver(this.openOnce({ db: 0 }), to);
    return (
      (await probeWith(open, this.prefix, this.options.timeout).catch(ignoreIfTemporary)) ?? UNKNOWN
    );
  }

  private openOnce(more: RedisOptions): Redis {
    const options = { ...optionsFor(this.location), ...NO_RECONNECT, ...PLAIN_HANDSHAKE, ...more };
    return this.start(openRedis(options));
  }

  private async connectToCluster(): Promise<Cluster> {
    const cluster = this.start(openCluster(this.location, this.options.timeout));
    let refusal: Error | undefined;
    cluster.on('node error', (error: Error) => (refusal ??= isReply(error) ? error : undefined));
    await once(cluster, 'ready').catch((error: Error & { lastNodeError?: Error }) => {
      throw refusal ?? error.lastNodeError ?? error;
    });
    // ioredis only emits a refused SELECT, and would carry on in db 0.
    const { db } = this.location;
    if (db !== 0) await Promise.all(cluster.nodes('master').map((node) => node.select(db)));
    return cluster;
  }

  private start<Connection extends Redis | Cluster>(connection: Connection): Connection {
    if (this.isClosed) throw new Error('The session is closed');
    // Commands fail with the same errors.
    (connection as EventEmitter).on('error', () => undefined);
    this.connections.push(connection);
    connection.connect().catch(() => undefined);
    return connection;
  }
}
