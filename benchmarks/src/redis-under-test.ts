import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { isIP } from 'node:net';
import {
  type Endpoint,
  hasRedisServer,
  LOOPBACK,
  RedisServer,
  startDeployment,
  until,
} from '@leasehold/testkit';
import { Redis, type RedisOptions } from 'ioredis';
import { now } from './clock.js';
import { Delay } from './delay/delay.js';
import { messageOf, printable } from './failure.js';
import { median, sum } from './statistics.js';

const CONNECT_TIMEOUT = 3_000;
const PING_TIME = 200;
const SCRIPT = /^(eval(sha)?|fcall)(_ro)?$/i;
// Logging what takes less than 50 µs would slow the server more than it would tell.
const SLOW_LOG_LENGTH = 1_000_000;
const SLOW_LOG = ['--slowlog-log-slower-than', '50', '--slowlog-max-len', `${SLOW_LOG_LENGTH}`];

type SlowLogEntry = [id: number, time: number, micros: number, command: [string, ...string[]]];

function optionsOf(url: string): RedisOptions {
  const { host, port, username, password, db, tls } = new Redis(url, { lazyConnect: true }).options;
  // Named, so that the certificate is still checked against the real host behind the proxy.
  const servername = isIP(host ?? '') ? undefined : host;
  return { host, port, username, password, db, ...(tls && { tls: { servername } }) };
}

async function connect(options: RedisOptions): Promise<Redis> {
  const redis = new Redis({ ...options, retryStrategy: () => null, disconnectTimeout: 0 });
  const signal = AbortSignal.timeout(CONNECT_TIMEOUT);
  try {
    await once(
      redis.on('error', () => undefined),
      'ready',
      { signal },
    );
    return redis;
  } catch (error) {
    redis.disconnect();
    const reason = signal.aborted ? 'no answer' : printable(messageOf(error), options.password);
    throw new Error(`cannot use Redis at ${options.host}:${options.port}: ${reason}`);
  }
}

/** What Redis has run, by its own count. Commands inside scripts are among `commands`. */
export interface Counts {
  readonly commands: number;
  readonly scripts: number;
  /** The milliseconds of CPU time that it has used. */
  readonly cpu: number;
}

async function countsOf(node: Redis): Promise<Counts> {
  const [stats, usage] = await Promise.all([node.info('commandstats'), node.info('cpu')]);
  const lines = [...stats.matchAll(/_(\S+):calls=(\d+)/g)];
  const callsOf = (pattern: RegExp): number =>
    sum(lines.filter((line) => pattern.test(line[1] as string)).map((line) => Number(line[2])));
  const seconds = [...usage.matchAll(/^used_cpu_(?:sys|user):(\S+)/gm)].map((it) => Number(it[1]));
  return { commands: callsOf(/^(?!info$)/), scripts: callsOf(SCRIPT), cpu: sum(seconds) * 1_000 };
}

/** A server or a cluster. On the user's, the suite only reads INFO and deletes keys of its own. */
export class RedisUnderTest {
  /** How the libraries connect: through the delay, if there is one. */
  options: RedisOptions;
  /** The median time of a PING that way, in milliseconds. */
  roundTrip = NaN;
  delay: Delay | undefined;
  cluster: readonly Endpoint[] | undefined;
  /** Beside a primary that has a replica: how to connect to a server that has none. */
  unreplicated: RedisOptions | undefined;
  private readonly prefix = `leasehold-bench:${randomBytes(4).toString('hex')}:`;
  private names = 0;
  /** A connection to each server, with `redis` first. */
  private readonly nodes: Redis[];

  private constructor(
    readonly directOptions: RedisOptions,
    private readonly redis: Redis,
    private readonly ownServer?: { stop(): Promise<void> },
  ) {
    this.options = directOptions;
    this.nodes = [redis];
  }

  static async start(url: string | undefined, rtt: number): Promise<RedisUnderTest> {
    if (url === undefined && !hasRedisServer()) {
      throw new Error('no redis-server found: install one, set REDIS_SERVER, or pass --redis URL');
    }
    const ownServer = url === undefined ? await RedisServer.start() : undefined;
    const options = optionsOf(url ?? (ownServer as RedisServer).url);
    const target = new RedisUnderTest(options, await connect(options), ownServer);
    if ((await target.info('cluster', 'cluster_enabled')) === '1') {
      throw new Error('--redis must name a single server, not a node of a cluster');
    }
    if (rtt > 0) await target.addDelay(rtt);
    await target.measureRoundTrip();
    return target;
  }

  /** A throwaway cluster of three primaries. */
  static async startCluster(): Promise<RedisUnderTest> {
    const deployment = await startDeployment('cluster');
    const cluster = deployment.servers.map(({ host, port }) => ({ host, port }));
    const [first, ...others] = cluster as [Endpoint, ...Endpoint[]];
    const target = new RedisUnderTest(first, await connect(first), deployment);
    target.nodes.push(...(await Promise.all(others.map(connect))));
    target.cluster = cluster;
    await target.measureRoundTrip();
    return target;
  }

  /** A throwaway server for {@link watchScripts}, since the user's is never reconfigured. */
  static async startWithSlowLog(): Promise<RedisUnderTest> {
    const server = await RedisServer.start(SLOW_LOG);
    const options = optionsOf(server.url);
    const target = new RedisUnderTest(options, await connect(options), server);
    await target.measureRoundTrip();
    return target;
  }

  /** A throwaway primary with one replica, and a server without one to compare it with. */
  static async startWithReplica(): Promise<RedisUnderTest> {
    const primary = await RedisServer.start(['--repl-diskless-sync-delay', '0']);
    const replica = await RedisServer.start(['--replicaof', primary.host, String(primary.port)]);
    const alone = await RedisServer.start();
    const stop = async (): Promise<void> => {
      await Promise.all([primary, replica, alone].map((server) => server.stop()));
    };
    const options = optionsOf(primary.url);
    const target = new RedisUnderTest(options, await connect(options), { stop });
    target.unreplicated = optionsOf(alone.url);
    await until(async () => {
      await target.redis.incr(target.prefix);
      return (await target.redis.wait(1, 100)) === 1;
    });
    await target.measureRoundTrip();
    return target;
  }

  /** The same server, through a delay of its own. */
  async behindDelay(rtt: number): Promise<RedisUnderTest> {
    const target = new RedisUnderTest(this.directOptions, await connect(this.directOptions));
    await target.addDelay(rtt);
    await target.measureRoundTrip();
    return target;
  }

  /** A lock name that nobody has used. */
  newName(): string {
    return `${this.prefix}${this.names++}`;
  }

  async version(): Promise<string> {
    const valkey = await this.info('server', 'valkey_version');
    return valkey ? `Valkey ${valkey}` : `Redis ${await this.info('server', 'redis_version')}`;
  }

  /** Starts counting. The function returned gives what has run since, without the suite's INFO. */
  async startCounting(): Promise<() => Promise<Counts & { elapsed: number }>> {
    const before = await this.counts();
    const start = now();
    return async () => {
      const { commands, scripts, cpu } = await this.counts();
      return {
        commands: commands - before.commands,
        scripts: scripts - before.scripts,
        cpu: cpu - before.cpu,
        elapsed: now() - start,
      };
    };
  }

  /** Starts watching. The function returned gives the milliseconds of the slowest script since. */
  async watchScripts(): Promise<() => Promise<number>> {
    await this.redis.slowlog('RESET');
    return async () => {
      const log = (await this.redis.slowlog('GET', SLOW_LOG_LENGTH)) as SlowLogEntry[];
      const scripts = log.filter(([, , , [command]]) => SCRIPT.test(command));
      return scripts.reduce((slowest, [, , micros]) => Math.max(slowest, micros), 0) / 1_000;
    };
  }

  async usage(): Promise<{ cpuSeconds: number; bytes: number }> {
    const cpu = await Promise.all(
      ['sys', 'user'].map((kind) => this.info('cpu', `used_cpu_${kind}`)),
    );
    const bytes = Number(await this.info('memory', 'used_memory'));
    return { cpuSeconds: sum(cpu.map(Number)), bytes };
  }

  /** How many of the keys `<stem>:<from>` up to, but without, `<stem>:<to>` are gone. */
  async countMissing(stem: string, from: number, to: number): Promise<number> {
    const keys = Array.from({ length: to - from }, (_, index) => `${stem}:${from + index}`);
    return keys.length - (await this.redis.exists(keys));
  }

  async deleteOwnKeys(): Promise<void> {
    // A cluster is always a throwaway one, and its keys go with it.
    if (this.cluster) return;
    // Libraries put their own text before a name.
    const batches = this.redis.scanStream({ match: `*${this.prefix}*`, count: 5_000 });
    for await (const keys of batches as AsyncIterable<string[]>) {
      if (keys.length > 0) await this.redis.unlink(keys);
    }
  }

  async stop(): Promise<void> {
    this.delay?.stop();
    for (const node of this.nodes) node.disconnect();
    await this.ownServer?.stop();
  }

  private async counts(): Promise<Counts> {
    const all = await Promise.all(this.nodes.map(countsOf));
    const total = (key: keyof Counts): number => sum(all.map((counts) => counts[key]));
    return { commands: total('commands'), scripts: total('scripts'), cpu: total('cpu') };
  }

  private async info(section: string, field: string): Promise<string | undefined> {
    return new RegExp(`^${field}:(\\S+)`, 'm').exec(await this.redis.info(section))?.[1];
  }

  private async addDelay(rtt: number): Promise<void> {
    this.delay = await Delay.start(this.directOptions, rtt);
    this.options = { ...this.directOptions, host: LOOPBACK, port: this.delay.port };
  }

  private async measureRoundTrip(): Promise<void> {
    const redis = await connect(this.options);
    const times = [];
    for (const end = now() + PING_TIME; now() < end;) {
      const start = now();
      await redis.ping();
      times.push(now() - start);
    }
    redis.disconnect();
    this.roundTrip = median(times);
  }
}
