import type { RedisServer } from './redis-server.js';
import { until } from './until.js';

/** Redis otherwise waits five seconds for more replicas before it feeds the first. */
export const PROMPT_SYNC = ['--repl-diskless-sync-delay', '0'];

/** How long a change of roles may take on a busy machine. */
export const PATIENCE = 45_000;

async function replicationField(server: RedisServer, field: string): Promise<string | undefined> {
  const info = await server.call<string>('info', 'replication');
  return new RegExp(`^${field}:(.*)`, 'm').exec(info)?.[1];
}

export async function isPrimary(server: RedisServer): Promise<boolean> {
  return (await replicationField(server, 'role')) === 'master';
}

/** Resolves once the replica has everything that the primary has now. */
export async function untilInSync(primary: RedisServer, replica: RedisServer): Promise<void> {
  await until(
    async () =>
      (await replicationField(replica, 'master_link_status')) === 'up' &&
      (await replicationField(primary, 'slave0'))?.includes('state=online'),
    PATIENCE,
  );
  const written = Number(await replicationField(primary, 'master_repl_offset'));
  await until(
    async () => Number(await replicationField(replica, 'slave_repl_offset')) >= written,
    PATIENCE,
  );
}

/** Holds writes back while `swap` exchanges the roles, so that none is lost. */
export async function swapWithoutLoss(
  primary: RedisServer,
  replica: RedisServer,
  swap: () => Promise<void>,
): Promise<void> {
  await primary.call('client', 'pause', PATIENCE, 'write');
  try {
    await untilInSync(primary, replica);
    await swap();
  } finally {
    await primary.call('client', 'unpause');
  }
  await untilInSync(replica, primary);
}
