import type { EventEmitter } from 'node:events';
import { SilenceWatch } from '@leasehold/pubsub';
import type { Cluster, Redis, RedisOptions } from 'ioredis';
import {
  CLOSED,
  type Driver,
  type DriverListener,
  type DriverOptions,
  Failure,
  type Link,
  type LinkListener,
  type LinkOptions,
} from '../../driver.js';
import { inBackground } from '../../../util/timers.js';
import { Authenticator } from '../authenticator.js';
import { type Directions, directionsTo } from '../location/directions.js';
import { addressOf, type Location } from '../location/location.js';
import { locationOfIoredis, loginForNode } from '../location/of-ioredis.js';
import { CLIENT_IS_CLOSED } from '../messages.js';
import { locateIn, MappedAddresses, nameOf } from '../nodes.js';
import { runInBackground } from './background.js';
import {
  copyOf,
  followLogin,
  reconnectingOptions,
  NO_RECONNECT,
  PLAIN_HANDSHAKE,
  plainCopyOf,
  optionsForNode,
} from './clients.js';
import { failureOf, linkOver, write } from './commands.js';
import { useAuthenticator } from './logins.js';
import { openCluster, openRedis, optionsFor } from './open.js';
import {
  cancelReconnect,
  clearSocketTimeout,
  selectedDb,
  unansweredCount,
  wasClosedWithoutSocket,
} from './private-fields.js';
import { absorbLateErrors } from './socket-errors.js';

/** ioredis 5 or 6, or iovalkey: the user's client where it will do, otherwise one of our own. */
export class IoredisDriver implements Driver {
  readonly topology: Driver['topology'];
  readonly address: string;
  readonly keyPrefix: string;
  /**
   * May also be a `Cluster`, of which only `status`, `options` and the events can be used alike.
   */
  private redis: Redis;
  /** Every client that we opened for commands. The last may be the one in use. */
  private readonly owned = new Set<Redis>();
  private readonly authenticator: Authenticator | undefined;
  private readonly mapped = new MappedAddresses();
  private readonly usersClient: Redis | Cluster | undefined;
  /** Where the locks are now. The user may give a client another password, or select another db. */
  private readonly location: () => Location;
  /**
   * The db is fixed at first use, so that a later `select()` does not separate holds from their
   * keys.
   */
  private fixedDb: number | undefined;
  private silenceWatch: SilenceWatch | undefined;
  private listener: DriverListener | undefined;
  private isWanted = true;
  /** Whether our own client has given up by mistake, and is about to be connected again. */
  private isReviving = false;
  /** Our own client, while it leaves its next try to connect until there is a request. */
  private resting: Redis | undefined;
  private demotedSocket: unknown;

  constructor(
    source: { client: Redis | Cluster } | { location: Location },
    private readonly options: DriverOptions,
  ) {
    const isUsers = 'client' in source;
    this.usersClient = isUsers ? source.client : undefined;
    this.location = isUsers ? () => locationOfIoredis(source.client) : () => source.location;
    const location = this.location();
    const { server } = location;
    this.keyPrefix = location.keyPrefix;
    this.address = addressOf(server);
    this.topology = server.kind === 'socket' ? 'address' : server.kind;
    this.authenticator = Authenticator.of(options, this.report);

    // Use a copy if the client has a prefix. ioredis would put that in front of a lock's other keys
    // too, where Redisson does not look for them.
    if (isUsers) {
      const addsPrefix = this.keyPrefix !== '' && this.topology !== 'cluster';
      this.redis = (
        addsPrefix || this.authenticator ? copyOf(source.client) : source.client
      ) as Redis;
    } else if (server.kind === 'cluster') {
      this.redis = openCluster(location, options.responseTimeout) as unknown as Redis;
    } else {
      this.redis = openRedis({ ...this.defaults, ...optionsFor(location), keyPrefix: '' });
    }
    if (this.redis !== this.usersClient) this.own();
    if (this.authenticator) useAuthenticator(this.redis, this.authenticator);
  }

  get db(): number {
    return this.fixedDb ?? this.location().db;
  }

  get state(): Driver['state'] {
    const { status } = this.redis;
    if (status === 'ready') return this.hasLeftDb ? 'not ready' : status;
    const hasEnded = status === 'end' || (wasClosedWithoutSocket(this.redis) && !this.isOwn);
    return hasEnded && !this.isReviving ? 'ended' : 'not ready';
  }

  get whyEnded(): string | undefined {
    return this.isOwn ? undefined : CLIENT_IS_CLOSED;
  }

  get socket(): unknown {
    return this.redis.stream;
  }

  get isOwn(): boolean {
    return this.owned.has(this.redis);
  }

  get isNamed(): boolean {
    return this.redis.options.connectionName === this.options.connectionName;
  }

  get hasAnsweredInfo(): boolean {
    return this.redis.options.enableReadyCheck === true;
  }

  send(command: string, args: string[]): Promise<unknown> {
    const { redis } = this;
    const { stream } = redis;
    if (this.state === 'ended') return Promise.reject(new Failure('not sent', CLOSED));
    this.fixedDb ??= this.db;
    this.silenceWatch?.start();
    return write(redis, command, args, (error) => {
      const failure = failureOf(error, 'unknown');
      // ioredis has already resent it as often as its options allow, and those may say to fail
      // fast.
      failure.isFinal = failure.outcome === 'unknown';
      // After a reconnect the error may be about a resent copy, so the first copy may still have
      // run.
      return failure.isFinal || redis.stream === stream
        ? failure
        : new Failure('unknown', failure.cause);
    });
  }

  connect(): void {
    this.fixedDb = this.db;
    if (this.hasLeftDb) this.switchToCopy();
    const { redis } = this;
    if (redis.status !== 'wait' && redis !== this.resting) return;
    this.resting = undefined;
    if (this.isOwn && !redis.isCluster) redis.options.db = this.fixedDb;
    // ioredis itself does this at a lazy connection's first command. Failures arrive as 'error'.
    redis.connect().catch(() => undefined);
  }

  watch(listener: DriverListener | undefined): void {
    if (this.listener !== undefined) this.relayEvents('off');
    this.listener = listener;
    if (listener !== undefined) this.relayEvents('on');
  }

  openLink({ node, db, isPlain }: LinkOptions, listener: LinkListener): Link {
    const known = this.nodes;
    const template = known.find((each) => nameOf(each.options) === node) ?? known[0];
    if (template === undefined) throw new Failure('not sent', 'no node of the cluster is known');
    this.fixedDb ??= this.db;
    const copy = template.duplicate({
      ...NO_RECONNECT,
      ...(this.usersClient?.isCluster && loginForNode(this.usersClient as Cluster, template)),
      connectionName: this.options.connectionName,
      db,
      ...(isPlain && PLAIN_HANDSHAKE),
      ...(node !== '' && optionsForNode(node, template.options)),
    });
    runInBackground(absorbLateErrors(copy), this.options.timers.clock)
      .connect()
      .catch(() => undefined);
    return linkOver(copy, listener);
  }

  seeds(): string[] {
    return this.redis.options.path ? [] : this.nodes.map((each) => nameOf(each.options));
  }

  locate(node: string): string {
    return this.mapped.note(node, locateIn(this.redis.options.natMap, node));
  }

  /** Reconnects our own client. The user's is never disconnected, so we switch to a copy of it. */
  leavePrimary(socket: unknown): void {
    if (socket !== this.socket || socket === this.demotedSocket || this.state !== 'ready') return;
    this.demotedSocket = socket;
    if (this.isOwn) return this.redis.disconnect(true);
    this.switchToCopy();
  }

  /**
   * Nothing watches the user's socket, and a silent primary may have been replaced by the
   * sentinels.
   */
  onRequestTimeout(): void {
    const { sentinels, socketTimeout } = this.redis.options;
    const isWatched = socketTimeout !== undefined || this.silenceWatch !== undefined;
    if (sentinels && !isWatched) this.leavePrimary(this.socket);
  }

  adaptTo(endpoint: 'proxy' | 'cluster'): void {
    const old = this.redis;
    if (!this.isOwn) return;
    if (endpoint === 'cluster') {
      // Stop reconnecting, but stay connected, so that the commands in flight are still answered.
      old.options.retryStrategy = () => null;
      this.isWanted = false;
    } else if (this.state !== 'ready') {
      // Use a new client, since the old one would resend the greeting that the proxy hangs up on.
      this.switchTo(plainCopyOf(old));
      old.disconnect();
    }
  }

  get logins(): Driver['logins'] {
    return this.authenticator?.source;
  }

  get route(): string {
    const { password } = this.authenticator?.source.latest ?? this.location().access;
    return `${this.db} ${password}`;
  }

  describe(clusterNodes: string[]): Directions {
    const { db, mapped } = this;
    const location = this.location();
    // A proxy hangs up on the ready check, which ioredis makes unless it is told not to.
    const tuning = { ...location.tuning, enableReadyCheck: this.redis.options.enableReadyCheck };
    const login = this.authenticator?.source.latest;
    return directionsTo({ ...location, db, tuning }, { clusterNodes, mapped, login });
  }

  close(): void {
    this.isWanted = false;
    this.resting = undefined;
    this.silenceWatch?.stop();
    this.authenticator?.close();
    for (const client of this.owned) client.disconnect();
  }

  private get nodes(): Redis[] {
    return this.topology === 'cluster' ? (this.redis as unknown as Cluster).nodes() : [this.redis];
  }

  private get defaults(): RedisOptions {
    return reconnectingOptions(this.options.connectionName, this.options.responseTimeout);
  }

  /** Whether commands go over the user's connection, on which they have selected another db. */
  private get hasLeftDb(): boolean {
    const { redis, fixedDb } = this;
    if (redis !== this.usersClient || fixedDb === undefined || redis.isCluster) return false;
    return selectedDb(redis) !== fixedDb;
  }

  private switchToCopy(): void {
    this.switchTo(this.redis.duplicate({ ...this.defaults, db: this.db, lazyConnect: true }));
  }

  private switchTo(client: Redis): void {
    const { listener } = this;
    this.watch(undefined);
    this.redis = client;
    this.own();
    this.watch(listener);
    listener?.onChange();
  }

  private relayEvents(method: 'on' | 'off'): void {
    const emitter: EventEmitter = this.redis;
    for (const event of ['ready', 'end', 'close']) emitter[method](event, this.relayChange);
    emitter[method]('error', this.relayError)[method]('node error', this.relayReadyCheckError);
  }

  private readonly relayChange = (): void => this.listener?.onChange();

  private readonly relayError = (error: Error): void =>
    this.listener?.onError(failureOf(error, 'not sent'));

  // With a wrong password, iovalkey's cluster reports the refusal only as a 'node error'.
  private readonly relayReadyCheckError = (error: Error): void => {
    if (this.redis.status === 'connect') this.relayError(error);
  };

  private readonly report = (error: Error): void =>
    this.options.report(error instanceof Failure ? error : failureOf(error, 'not sent'));

  /**
   * A socket keeps the process alive while it connects. If a server drops every packet, the tries of
   * two idle clients would overlap for ever.
   */
  private restWhenUnanswered(client: Redis): void {
    let hasTimedOut = false;
    client.on('error', ({ code }: NodeJS.ErrnoException) => (hasTimedOut = code === 'ETIMEDOUT'));
    client.on('reconnecting', () => {
      if (!hasTimedOut || !this.options.timers.isIdle || client.status !== 'reconnecting') return;
      cancelReconnect(client);
      this.resting = client;
    });
  }

  private own(): void {
    const client: Redis = this.redis;
    const revive = (): void => {
      this.isReviving = false;
      const isInUse = client === this.redis && this.isWanted;
      if (isInUse && client.status === 'end') client.connect().catch(() => undefined);
    };
    this.owned.add(runInBackground(absorbLateErrors(client), this.options.timers.clock));
    if (this.usersClient && !client.isCluster) followLogin(client, this.usersClient as Redis);
    client.on('error', (error: Error) => {
      if (client !== this.redis || !this.isWanted) return;
      if (error.message !== CLOSED) return this.report(error);
      // ioredis gives up for good if a failover is announced while it is asking for the primary.
      this.isReviving = true;
      this.options.timers.clock.nextTick(revive);
    });
    client.on('close', () => clearSocketTimeout(client));
    if (!client.isCluster) this.restWhenUnanswered(client);
    this.silenceWatch?.stop();
    const isWatched = client.isCluster || client.options.socketTimeout;
    this.silenceWatch = isWatched ? undefined : watchForSilence(client, this.options);
  }
}

/** ioredis's `socketTimeout` would also drop a healthy socket after a blocked event loop. */
function watchForSilence(redis: Redis, { timers, responseTimeout }: DriverOptions): SilenceWatch {
  const watch = new SilenceWatch(inBackground(timers.clock), responseTimeout, {
    isWaiting: () => unansweredCount(redis) > 0,
    // A client that could never connect has no stream.
    received: () => redis.stream?.bytesRead ?? 0,
    onSilent: (reason) => redis.stream?.destroy(new Error(reason)),
  });
  redis.on('connect', () => watch.start()).on('close', () => watch.stop());
  return watch;
}
