import { type EventEmitter, once } from 'node:events';
import { type Client, type ClientOptions, createClient } from '@leasehold/core';
import { Cluster, Redis } from 'ioredis';
import { EXIT, Failure, messageOf } from './failure.js';
import { parseTarget, type Target } from './target.js';

export interface SessionOptions {
  readonly redis: string;
  readonly sentinel?: string;
  readonly prefix?: string;
  readonly timeout: number;
  readonly json?: boolean;
}

const RECONNECT_PAUSE = 100;
// Leaves time to report a silent server within the timeout.
const CONNECT_SHARE = 0.9;

function isReply(error: unknown): boolean {
  return error instanceof Error && error.name === 'ReplyError';
}

/** One invocation's connections to Redis. */
export class Session {
  /** For the commands that Leasehold has no call for. It adds no prefix. */
  redis!: Redis | Cluster;
  readonly prefix: string;
  private readonly clients: Client[] = [];
  private readonly connections: (Redis | Cluster)[] = [];
  private isClosed = false;

  private constructor(
    readonly options: SessionOptions,
    readonly target: Target,
  ) {
    this.prefix = options.prefix ?? '';
  }

  static async open(options: SessionOptions): Promise<Session> {
    const session = new Session(options, parseTarget(options.redis, options.sentinel));
    try {
      session.redis = await session.answerTo(session.connect(), options.timeout * CONNECT_SHARE);
      return session;
    } catch (error) {
      await session.close();
      throw error;
    }
  }

  createClient(options?: ClientOptions): Client {
    const client = createClient({
      redis: this.redis instanceof Cluster ? this.redis : this.target.options,
      keyPrefix: this.prefix,
      responseTimeout: this.options.timeout,
      ...options,
    });
    this.clients.push(client);
    return client;
  }

  /** Bounds a direct command in time, and words its failure. */
  async answerTo<T>(command: Promise<T>, timeout = this.options.timeout): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    const silence = new Promise<never>((_, reject) => {
      timer = setTimeout(reject, timeout, new Error(`no answer within ${Math.round(timeout)} ms`));
    });
    try {
      return await Promise.race([command, silence]);
    } catch (error) {
      if (error instanceof Failure) throw error;
      const server = `Redis at ${this.target.address}`;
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
    const { seeds, options } = this.target;
    if (seeds.length > 1 && !options.sentinels) return this.connectToCluster();
    const redis = this.track(
      new Redis({
        ...options,
        // So that one silent sentinel leaves time to ask the next.
        sentinelCommandTimeout: this.options.timeout / (seeds.length + 1),
        retryStrategy: () => null,
        sentinelRetryStrategy: () => null,
        disconnectTimeout: 0,
      }),
    );
    // ioredis only emits a refused SELECT, and would carry on in db 0.
    const failed = once(redis, 'error').then(([error]) => Promise.reject(error));
    const greeting = redis.call('HELLO').catch((error: Error) => {
      // A proxy in front of Redis may not know HELLO, and is then one server to us.
      if (/unknown command/i.test(error.message)) return [];
      throw error;
    });
    const facts = (await Promise.race([failed, greeting])) as unknown[];
    const mode = facts[facts.indexOf('mode') + 1];
    if (mode === 'sentinel') {
      throw new Failure(EXIT.usage, `${this.target.address} is a sentinel. Add --sentinel NAME.`);
    }
    if (mode !== 'cluster') return redis;
    redis.disconnect();
    return this.connectToCluster();
  }

  private async connectToCluster(): Promise<Cluster> {
    if (this.isClosed) throw new Error('The session is closed');
    const { seeds, access } = this.target;
    const { timeout } = this.options;
    let wasReady = false;
    const cluster = this.track(
      new Cluster(seeds, {
        redisOptions: { ...access, socketTimeout: timeout, disconnectTimeout: 0 },
        slotsRefreshTimeout: timeout / (seeds.length + 1),
        clusterRetryStrategy: () => (wasReady ? RECONNECT_PAUSE : null),
      }),
    );
    let refusal: Error | undefined;
    cluster.on('node error', (error: Error) => (refusal ??= isReply(error) ? error : undefined));
    await once(cluster, 'ready').catch((error: Error & { lastNodeError?: Error }) => {
      throw refusal ?? error.lastNodeError ?? error;
    });
    wasReady = true;
    return cluster;
  }

  private track<Connection extends Redis | Cluster>(connection: Connection): Connection {
    // Commands fail with the same errors.
    (connection as EventEmitter).on('error', () => undefined);
    this.connections.push(connection);
    return connection;
  }
}
