import { Socket } from 'node:net';
import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { LONGEST_TIMER } from '../../options/settings.js';
import type { Timers } from '../../util/timers.js';
import type { Login, LoginSource } from '../login-source.js';

// How much of a password's remaining life may pass before the next is asked for.
const LIFE_USED = 0.75;
const SHORTEST_PAUSE = 100;
const LONGEST_RETRY_PAUSE = 5_000;

/** ioredis's state beyond its declared interface. */
interface Internals {
  connector: {
    connecting: boolean;
    firstError?: Error;
    connect(emit: unknown): Promise<unknown>;
  };
}

function argumentsOf({ username, password }: Login, redis: Redis): [string] | [string, string] {
  const user = username ?? redis.options.username;
  return user ? [user, password] : [password];
}

/** Logs connections in with passwords that expire, and again before they do. */
export class Authenticator {
  /** The open connections, and what each last logged in with. */
  private readonly logins = new Map<Redis, Login>();
  private timer: NodeJS.Timeout | undefined;
  private renewAt = Infinity;
  private failures = 0;
  private closed = false;

  constructor(
    readonly source: LoginSource,
    private readonly timers: Timers,
    private readonly onError: (error: Error) => void,
  ) {}

  /** Takes charge of a client that has not connected yet, and of every copy that is made of it. */
  adopt(client: Redis | Cluster): void {
    if (client.isCluster) client.on('+node', (node: Redis) => this.adopt(node));
    else this.adoptConnection(client as Redis);
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
    this.source.close();
  }

  // ioredis takes a password only as an option, which it reads before it connects.
  private adoptConnection(redis: Redis): void {
    const { connector } = redis as unknown as Internals;
    const connect = connector.connect.bind(connector);
    connector.connect = async (emit) => {
      connector.connecting = true;
      const login = await this.source.ask().catch((error: Error) => error);
      if (!connector.connecting) throw new Error('Connection is closed.');
      // A rejection would end the client for good. A dead socket has it try again.
      if (login instanceof Error) {
        connector.firstError = login;
        return new Socket().destroy();
      }
      const auth = argumentsOf(login, redis);
      Object.assign(redis.condition as object, { auth: auth.length === 1 ? auth[0] : auth });
      this.logins.set(redis, login);
      this.renewBefore(login);
      return connect(emit);
    };
    redis.on('close', () => this.logins.delete(redis)).on('end', () => this.logins.delete(redis));

    const duplicate = redis.duplicate.bind(redis) as (overrides: RedisOptions) => Redis;
    const duplicateAndAdopt = (overrides: RedisOptions = {}): Redis => {
      const copy = duplicate({ ...overrides, lazyConnect: true });
      this.adoptConnection(copy);
      if (overrides.lazyConnect === false) copy.connect().catch(() => undefined);
      return copy;
    };
    Object.assign(redis, { duplicate: duplicateAndAdopt });
  }

  private renewBefore({ expiresAt }: Login): void {
    const left = expiresAt - Date.now();
    // A source that caches may go on giving one that has expired.
    this.renewIn(left > 0 ? left * LIFE_USED : this.nextRetryPause());
  }

  private nextRetryPause(): number {
    return this.timers.backOff(this.failures++, 2 * SHORTEST_PAUSE, LONGEST_RETRY_PAUSE);
  }

  private renewIn(delay: number): void {
    const pause = Math.min(Math.max(delay, SHORTEST_PAUSE), LONGEST_TIMER);
    if (this.closed || delay === Infinity || performance.now() + pause >= this.renewAt) return;
    this.renewAt = performance.now() + pause;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.renew(), pause).unref();
  }

  private async renew(): Promise<void> {
    this.renewAt = Infinity;
    if (this.logins.size === 0) return;
    try {
      const login = await this.source.ask();
      this.renewBefore(login);
      await Promise.all([...this.logins.keys()].map((redis) => this.logInAgain(redis, login)));
      if (login.expiresAt > Date.now()) this.failures = 0;
    } catch (error) {
      if (this.closed) return;
      this.renewIn(this.nextRetryPause());
      this.onError(error as Error);
    }
  }

  private async logInAgain(redis: Redis, login: Login): Promise<void> {
    if (this.logins.get(redis)?.password === login.password) return;
    // A subscriber may not send AUTH. Its owner opens another, and misses nothing.
    if (redis.condition?.subscriber) return redis.disconnect();
    if (redis.status !== 'ready') return this.renewIn(this.nextRetryPause());
    await redis.call('auth', ...argumentsOf(login, redis));
    if (this.logins.has(redis)) this.logins.set(redis, login);
  }
}
