import { type RedisServer, until } from '@leasehold/testkit';

// Far longer than any lag, since the pause is ended explicitly.
const LONGEST_LAG = 60_000;

async function offsetOf(server: RedisServer): Promise<number> {
  return Number(/master_repl_offset:(\d+)/.exec(await server.call('info', 'replication'))?.[1]);
}

/** Resolves once the replica has everything that its primary has now. */
export async function catchUp(replica: RedisServer, primary: RedisServer): Promise<void> {
  const written = await offsetOf(primary);
  await until(async () => (await offsetOf(replica)) >= written);
}

/**
 * Keeps a replica from applying its primary's writes, while the primary goes on seeing it online.
 * Stopping its process would not do, since it would find the writes in its socket afterwards.
 * Resolves with a function that discards the backlog, to be called once the primary is dead.
 */
export async function holdBack(replica: RedisServer): Promise<() => Promise<void>> {
  await replica.call('client', 'pause', LONGEST_LAG, 'write');
  return async () => {
    await until(async () => {
      await replica.call('client', 'kill', 'type', 'master');
      return (await replica.call<string>('client', 'list', 'type', 'master')) === '';
    });
    await replica.call('client', 'unpause');
  };
}

/** Takes a replica off its primary's list. Resolves with a function that lets it connect again. */
export async function cutOff(
  replica: RedisServer,
  primary: RedisServer,
): Promise<() => Promise<void>> {
  await replica.call('config', 'set', 'masterauth', 'not the password');
  await primary.call('client', 'kill', 'type', 'replica');
  return () => replica.call('config', 'set', 'masterauth', '');
}
