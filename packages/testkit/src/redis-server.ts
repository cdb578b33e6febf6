import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { LOOPBACK, reservePort, retryIfPortTaken } from './ports.js';

const program = process.env.REDIS_SERVER || 'redis-server';
const running = new Set<RedisServer>();

process.on('exit', () => {
  for (const server of running) server.discard();
});

export function hasRedisServer(): boolean {
  return spawnSync(program, ['--version']).status === 0;
}

export function hasShardedChannels(): boolean {
  return !/ v=6\./.test(String(spawnSync(program, ['--version']).stdout));
}

/** From 7.2 on, a node passes CLUSTER FORGET on to the rest, and so cannot be made deaf to one alone. */
export function canSplitClusters(): boolean {
  return / v=(6\.|7\.0\.)/.test(String(spawnSync(program, ['--version']).stdout));
}

/** Gives the arguments for a server. They come first, so the first may be a configuration file. */
export type ServerArguments = (server: RedisServer) => string[] | Promise<string[]>;

/** Variables that a server has beside this process's. */
export type Environment = Readonly<Record<string, string>>;

/** A throwaway `redis-server` on a free loopback port, with nothing saved to disk. */
export class RedisServer {
  readonly host = LOOPBACK;
  readonly directory = mkdtempSync(join(tmpdir(), 'leasehold-redis-'));
  port = 0;
  private releasePort: (() => void) | undefined;
  private args: string[] = [];
  private environment: Environment | undefined;
  private child: ChildProcess | undefined;
  private admin: Redis | undefined;

  static async start(
    args: string[] | ServerArguments = [],
    environment?: Environment,
  ): Promise<RedisServer> {
    const [server] = await RedisServer.startGroup(
      1,
      async ([only]) => [Array.isArray(args) ? args : await args(only as RedisServer)],
      environment,
    );
    return server as RedisServer;
  }

  /** Starts servers whose arguments depend on each other's ports. */
  static startGroup(
    count: number,
    argumentsFor: (group: RedisServer[]) => string[][] | Promise<string[][]>,
    environment?: Environment,
  ): Promise<RedisServer[]> {
    return retryIfPortTaken(async () => {
      const group = Array.from({ length: count }, () => new RedisServer());
      for (const server of group) {
        running.add(server);
        ({ port: server.port, release: server.releasePort } = await reservePort());
      }
      const args = await argumentsFor(group);
      try {
        for (const [index, server] of group.entries()) {
          server.args = args[index] ?? [];
          server.environment = environment;
          await server.revive();
        }
        return group;
      } catch (error) {
        await Promise.all(group.map((server) => server.stop()));
        throw error;
      }
    });
  }

  get isRunning(): boolean {
    return this.child !== undefined;
  }

  /** Sends one command as the default user. */
  call<Reply = unknown>(command: string, ...args: (string | number)[]): Promise<Reply> {
    if (!this.isRunning) return Promise.reject(new Error(`${this.url} is not running`));
    // It reconnects, since a sentinel closes the connections of a server whose role it changes.
    this.admin ??= new Redis({
      host: this.host,
      port: this.port,
      retryStrategy: () => 5,
      enableReadyCheck: false,
      disconnectTimeout: 0,
    }).on('error', () => undefined);
    return this.admin.call(command, ...args) as Promise<Reply>;
  }

  get url(): string {
    return `redis://${this.host}:${this.port}`;
  }

  /** Starts the server again after {@link kill}, on the same port. */
  async revive(moreArgs: string[] = []): Promise<void> {
    const fixed = ['--port', String(this.port), '--bind', this.host, '--dir', this.directory];
    const child = spawn(program, [...this.args, ...moreArgs, ...fixed, '--save', ''], {
      stdio: ['ignore', 'pipe', 'pipe'],
      env: { ...process.env, ...this.environment },
    });
    this.child = child;
    child.on('exit', () => {
      if (this.child === child) this.child = undefined;
    });
    await new Promise<void>((resolve, reject) => {
      let log: string | undefined = '';
      const read = (chunk: Buffer): void => {
        if (log === undefined) return;
        log += chunk.toString();
        if (!/Ready to accept connections|Sentinel ID is/i.test(log)) return;
        log = undefined;
        resolve();
      };
      child.stdout.on('data', read);
      child.stderr.on('data', read);
      child.on('error', reject).on('close', () => reject(new Error(`${program} ended:\n${log}`)));
    });
  }

  /** Ends the process abruptly, as a crash would. */
  async kill(): Promise<void> {
    const { child } = this;
    this.child = undefined;
    this.admin?.disconnect();
    this.admin = undefined;
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }

  /** Crashes the server and brings it back empty. */
  async restart(moreArgs: string[] = []): Promise<void> {
    await this.kill();
    // Replication leaves a snapshot behind.
    rmSync(join(this.directory, 'dump.rdb'), { force: true });
    await this.revive(moreArgs);
  }

  /** For SIGSTOP and SIGCONT. */
  signal(signal: NodeJS.Signals): void {
    this.child?.kill(signal);
  }

  async stop(): Promise<void> {
    await this.kill();
    this.discard();
  }

  discard(): void {
    this.child?.kill('SIGKILL');
    running.delete(this);
    this.releasePort?.();
    this.releasePort = undefined;
    rmSync(this.directory, { recursive: true, force: true });
  }
}
