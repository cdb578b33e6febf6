import { CLOSED, type Driver, Failure } from '../driver.js';
import { Keys } from '../protocol/keys.js';
import type { Timers } from '../../util/timers.js';
import { isDemotion, isReplyError } from './failures.js';
import type { NodeLink } from './node-link.js';

const KEY_LIFE = '60000';

export interface SharedConnection {
  readonly driver: Driver;
  readonly timers: Timers;
  readonly cluster: unknown;
  readonly checksSlots: boolean;
  admitsRequests(): boolean;
}

/**
 * Resolves once a new link is ready, and has been seen to reach the same server as the shared
 * connection. After a failover that the old primary has not heard of, only new sockets reach the
 * new one. A grant over such a link would be renewed and released on a server that never had it.
 *
 * The shared connection writes a key and the link reads it, which needs no right to INFO.
 */
export async function reachSamePrimary(
  connection: SharedConnection,
  link: NodeLink,
  mainKey: string,
): Promise<void> {
  await link.ready;
  // A cluster's link is to a named node, which redirects what is no longer its own.
  if (connection.cluster !== undefined) return;
  if (!connection.admitsRequests()) throw new Failure('not sent', CLOSED);
  const { driver, timers } = connection;
  const { socket } = driver;
  const key = new Keys('', mainKey, connection).receipt(timers.random.uuid()).toString();
  try {
    // The link watches this too, so that the wait ends if the shared connection is silent.
    await link.use(() => driver.send('set', [key, '0', 'px', KEY_LIFE]));
    const isSame = (await link.send('get', [key])) !== null;
    // If this fails, the key expires.
    if (connection.admitsRequests()) driver.send('del', [key]).catch(() => undefined);
    if (isSame) return;
  } catch (error) {
    const failure = error as Failure;
    if (!isReplyError(failure)) throw new Failure('not sent', failure.cause);
    // A server that is full, or an ACL without this key, allows no proof. Locks must still work.
    if (!isDemotion(failure)) return;
  }
  driver.leavePrimary?.(socket);
  throw new Failure('not sent', 'its connections lead to different servers, as in a failover');
}
