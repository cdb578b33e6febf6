// What every example needs around it: a Redis, a key prefix of its own, and tidying up.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { RedisServer } from '@leasehold/testkit';
import { Redis } from 'ioredis';
import { type Client, type ClientOptions, createClient } from 'leasehold';

/** One process's connections to the example's Redis. */
export class Stage {
  /** For the example's own data. It puts the prefix before every key. */
  readonly redis: Redis;
  readonly client: Client;
  private readonly closers: (() => Promise<void>)[] = [];

  constructor(
    readonly url: string,
    readonly prefix: string,
  ) {
    this.client = this.newClient();
    // Failures reach the example through its commands.
    this.redis = new Redis(url, { keyPrefix: prefix, lazyConnect: true }).on('error', () => {});
  }

  /** In a child process that was given {@link env}. */
  static fromParent(): Stage {
    const { REDIS_URL, EXAMPLE_PREFIX } = process.env;
    if (!REDIS_URL || !EXAMPLE_PREFIX) throw new Error('This file is started by an example.');
    return new Stage(REDIS_URL, EXAMPLE_PREFIX);
  }

  /** The environment for a child process. */
  get env(): NodeJS.ProcessEnv {
    return { ...process.env, REDIS_URL: this.url, EXAMPLE_PREFIX: this.prefix };
  }

  /** Another client, as another service would have. It is closed with the stage. */
  newClient(options?: ClientOptions): Client {
    const client = createClient({ redis: this.url, keyPrefix: this.prefix, ...options });
    this.beforeClosing(() => client.close());
    return client;
  }

  beforeClosing(closer: () => Promise<void>): void {
    this.closers.push(closer);
  }

  async close(): Promise<void> {
    await Promise.all(this.closers.map((closer) => closer()));
    this.redis.disconnect();
  }
}

async function removeKeys({ url, prefix }: Stage): Promise<void> {
  const redis = new Redis(url, { maxRetriesPerRequest: 0 }).on('error', () => {});
  try {
    // Some keys that Leasehold derives from a name have the prefix in the middle.
    for await (const keys of redis.scanStream({ match: `*${prefix}*`, count: 1000 })) {
      await Promise.all((keys as string[]).map((key) => redis.del(key)));
    }
  } finally {
    redis.disconnect();
  }
}

async function interruption(): Promise<never> {
  await once(process, 'SIGINT');
  throw new Error('Interrupted.');
}

/** Runs `main` on the Redis at `url`, and then `tidy`, even after a failure or Ctrl-C. */
export async function onStage(
  url: string,
  main: (stage: Stage) => Promise<void>,
  tidy = removeKeys,
): Promise<void> {
  const stage = new Stage(url, `leasehold-example:${randomBytes(8).toString('hex')}:`);
  let reached = false;
  try {
    // Leasehold gives up on time and says why, where a bare ioredis command would keep trying.
    await stage.client.getLock('reachable').isLocked();
    reached = true;
    await Promise.race([interruption(), main(stage)]);
  } finally {
    await stage.close();
    if (reached) await tidy(stage);
  }
}

export function reportFailure(error: unknown): void {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}

/** Runs `main` on `REDIS_URL`, or else on a throwaway server. */
export function runExample(main: (stage: Stage) => Promise<void>): void {
  const url = process.env.REDIS_URL;
  (url ? onStage(url, main) : onThrowawayStage(main)).catch(reportFailure);
}

export async function onThrowawayStage(main: (stage: Stage) => Promise<void>): Promise<void> {
  const server = await RedisServer.start();
  await onStage(server.url, main, () => Promise.resolve()).finally(() => server.stop());
}
