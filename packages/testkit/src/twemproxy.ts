import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { connectTo } from './address.js';
import { freePort, LOOPBACK, retryIfPortTaken } from './ports.js';
import type { RedisServer } from './redis-server.js';
import { until } from './until.js';

// Debian installs it in /usr/sbin, which is only on root's PATH.
const PATH = [process.env.PATH, '/usr/sbin'].join(delimiter);
const TELL_PORT = "return string.match(redis.call('info', 'server'), 'tcp_port:(%d+)')";

/** A throwaway twemproxy on a free loopback port. */
export class Twemproxy {
  readonly host = LOOPBACK;
  private child: ChildProcess | undefined;
  private readonly kill = (): boolean => this.child?.kill('SIGKILL') ?? false;

  private constructor(
    readonly port: number,
    private readonly args: string[],
    private readonly password: string | undefined,
  ) {}

  /** It is given no `hash_tag`, so that a lock's keys stay together only if the client sees to it. */
  static start(
    servers: readonly RedisServer[],
    settings: { redis_auth?: string; timeout?: number } = {},
  ): Promise<Twemproxy> {
    const file = join((servers[0] as RedisServer).directory, 'nutcracker.yml');
    return retryIfPortTaken(async () => {
      const [port, statsPort] = [await freePort(), await freePort()];
      const pool = [
        `listen: ${LOOPBACK}:${port}`,
        'redis: true',
        'hash: md5',
        'distribution: modula',
      ];
      pool.push(...Object.entries(settings).map(([key, value]) => `${key}: ${value}`));
      const members = servers.map((each, index) => `  - ${each.host}:${each.port}:1 shard${index}`);
      const lines = [...pool, 'servers:', ...members].map((line) => `  ${line}\n`);
      writeFileSync(file, `locks:\n${lines.join('')}`);

      const args = ['-c', file, '-a', LOOPBACK, '-s', String(statsPort)];
      const twemproxy = new Twemproxy(port, args, settings.redis_auth);
      await twemproxy.revive();
      return twemproxy;
    });
  }

  /** Starts it again after {@link stop}, on the same port. */
  async revive(): Promise<void> {
    const child = spawn('nutcracker', this.args, {
      env: { ...process.env, PATH },
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    let log = '';
    child.stderr.on('data', (chunk: Buffer) => (log = (log + chunk.toString()).slice(-2_000)));
    await once(child, 'spawn');
    this.child = child;
    process.on('exit', this.kill);
    await until(
      async () => child.exitCode !== null || (await this.portServing('any', this.password)),
    );
    if (child.exitCode === null) return;
    await this.stop();
    throw new Error(`nutcracker ended:\n${log}`);
  }

  /** The port of the server that a key's requests go to, or 0 if there is no answer. */
  async portServing(key: string, password?: string): Promise<number> {
    const { host, port } = this;
    const redis = connectTo(
      { topology: 'single', host, port, isProxy: true },
      { retryStrategy: null, password },
    );
    const answer = await redis.eval(TELL_PORT, 1, key).catch(() => 0);
    redis.disconnect();
    return Number(answer);
  }

  async stop(): Promise<void> {
    process.off('exit', this.kill);
    if (this.kill()) await once(this.child as ChildProcess, 'exit');
  }
}
