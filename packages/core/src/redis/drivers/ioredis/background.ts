import type { Clock } from '@leasehold/watchdog';
import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { CLOSED } from '../../driver.js';
import { inBackground } from '../../../util/timers.js';
import { prepareWithCopies } from './client-copies.js';
import { connectorOf, unrefReconnectTimer } from './private-fields.js';

/** A client is prepared only once, though it may be a copy of one that was. */
const prepared = new WeakSet<Redis | Cluster>();

/**
 * Keeps the sockets and timers of a client that has not connected yet, and those of its nodes,
 * sentinels and copies, from keeping the process alive. ioredis has no setting for that.
 */
export function runInBackground<Client extends Redis | Cluster>(
  client: Client,
  clock: Clock,
): Client {
  if (prepared.has(client)) return client;
  if (client.isCluster) client.on('reconnecting', () => unrefReconnectTimer(client));
  prepareWithCopies(client, (redis) => {
    prepared.add(redis);
    // Not sooner: a socket forgets `unref` when Node tries the next address of its host.
    redis.on('connect', () => redis.stream?.unref?.());
    redis.on('reconnecting', () => unrefReconnectTimer(redis));
    if (!redis.options.sentinels) return;
    prepareSentinels(redis, clock);
    pauseInBackground(redis, clock);
  });
  return client;
}

function prepareSentinels(redis: Redis, clock: Clock): void {
  const connector = connectorOf(redis);
  const connect = connector.connectToSentinel?.bind(connector);
  if (connect === undefined) return;
  // Only a connection that listens for failovers has options of its own. Nothing waits for its
  // SUBSCRIBE, so that needs no timer.
  connector.connectToSentinel = (sentinel, options) => {
    const overrides = options && { ...options, commandTimeout: undefined };
    return runInBackground(connect(sentinel, { ...overrides, disconnectTimeout: 0 }), clock);
  };
}

/**
 * When no sentinel answers, ioredis pauses on a timer that cannot be reached. So it is told to give
 * up instead, and is asked again after the same pause.
 */
function pauseInBackground(redis: Redis, clock: Clock): void {
  const connector = connectorOf(redis);
  const connect = connector.connect.bind(connector);
  const noRetry = { sentinelRetryStrategy: { value: null } };
  connector.options = Object.create(redis.options, noRetry) as RedisOptions;
  connector.connect = async (emit) => {
    for (let tries = 1; ; tries++) {
      try {
        return await connect(emit);
      } catch (error) {
        const pause = connector.connecting && redis.options.sentinelRetryStrategy?.(tries);
        if (typeof pause !== 'number') throw error;
        emit('error', new Error((error as Error).message.replace(' and retry is disabled', '')));
        await new Promise<void>((resolve) => inBackground(clock).setTimeout(resolve, pause));
        if (!connector.connecting) throw new Error(CLOSED, { cause: error });
      }
    }
  };
}
