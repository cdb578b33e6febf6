import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort, LOOPBACK } from './ports.js';

const program = process.env.REDIS_SERVER || 'redis-server';
const running = new Set<RedisServer>();

process.on('exit', () => {
  for (const server of running) server.discard();
});

export function hasRedisServer(): boolean {
  return spawnSync(program, ['--version']).status === 0;
}

/** Gives the arguments for a server. They come first, so the first may be a configuration file. */
export type ServerArguments = (server: RedisServer) => string[] | Promise<string[]>;

/** A throwaway `redis-server` on a free loopback port, with nothing saved to disk. */
export class RedisServer {
  readonly host = LOOPBACK;
  readonly directory = mkdtempSync(join(tmpdir(), 'leasehold-redis-'));
  port = 0;
  private args: string[] = [];
  private child: ChildProcess | undefined;

  static async start(args: string[] | ServerArguments = []): Promise<RedisServer> {
    const server = new RedisServer();
    running.add(server);
    for (;;) {
      server.port = await freePort();
      server.args = Array.isArray(args) ? args : await args(server);
      try {
        await server.revive();
        return server;
      } catch (error) {
        // Another process can take the port between our look and the server's.
        if (!/already in use/i.test(String(error))) throw error;
      }
    }
  }

  get url(): string {
    return `redis://${this.host}:${this.port}`;
  }

  /** Starts the server again after {@link kill}, on the same port. */
  async revive(): Promise<void> {
    const fixed = ['--port', String(this.port), '--bind', this.host, '--dir', this.directory];
    const child = spawn(program, [...this.args, ...fixed, '--save', ''], {
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.child = child;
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
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }

  /** Crashes the server and brings it back empty. */
  async restart(): Promise<void> {
    await this.kill();
    await this.revive();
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
    rmSync(this.directory, { recursive: true, force: true });
  }
}
