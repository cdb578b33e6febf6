import { type ChildProcess, fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { hasRedisServer, LOOPBACK, RedisServer } from '@leasehold/testkit';
import { Redis, type RedisOptions } from 'ioredis';
import { now } from './clock.js';
import { messageOf, printable } from './failure.js';
import { median, sum } from './statistics.js';

const CONNECT_TIMEOUT = 3_000;
const PING_TIME = 200;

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
}

/** The server of one run. The suite only reads INFO, and finds and deletes keys of its own. */
export class RedisUnderTest {
  /** How the libraries connect: through the delay, if there is one. */
  options: RedisOptions;
  /** The median time of a PING that way, in milliseconds. */
  roundTrip = NaN;
  private readonly prefix = `leasehold-bench:${randomBytes(4).toString('hex')}:`;
  private names = 0;
  private proxy: ChildProcess | undefined;

  private constructor(
    readonly directOptions: RedisOptions,
    private readonly redis: Redis,
    private readonly ownServer: RedisServer | undefined,
  ) {
    this.options = directOptions;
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
      const { commands, scripts } = await this.counts();
      return {
        commands: commands - before.commands,
        scripts: scripts - before.scripts,
        elapsed: now() - start,
      };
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
    // Libraries put their own text before a name.
    const batches = this.redis.scanStream({ match: `*${this.prefix}*`, count: 5_000 });
    for await (const keys of batches as AsyncIterable<string[]>) {
      if (keys.length > 0) await this.redis.unlink(keys);
    }
  }

  async stop(): Promise<void> {
    this.proxy?.kill();
    this.redis.disconnect();
    await this.ownServer?.stop();
  }

  private async counts(): Promise<Counts> {
    const lines = [...(await this.redis.info('commandstats')).matchAll(/_(\S+):calls=(\d+)/g)];
    const callsOf = (pattern: RegExp): number =>
      sum(lines.filter((line) => pattern.test(line[1] as string)).map((line) => Number(line[2])));
    return { commands: callsOf(/^(?!info$)/), scripts: callsOf(/^eval(sha)?$/) };
  }

  private async info(section: string, field: string): Promise<string | undefined> {
    return new RegExp(`^${field}:(\\S+)`, 'm').exec(await this.redis.info(section))?.[1];
  }

  private async addDelay(rtt: number): Promise<void> {
    const { host, port } = this.directOptions;
    this.proxy = fork(join(__dirname, 'delay-proxy.js'), [host, port, rtt].map(String));
    const [proxyPort] = (await once(this.proxy, 'message')) as [number];
    this.options = { ...this.directOptions, host: LOOPBACK, port: proxyPort };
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
