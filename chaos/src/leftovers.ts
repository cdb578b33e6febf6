import { setTimeout as sleep } from 'node:timers/promises';
import type { Deployment, RedisServer } from '@leasehold/testkit';
import {
  clientOf,
  crewOf,
  namesOf,
  PERMITS,
  type Primitive,
  primitivesOf,
  type Settings,
  VOTES,
  WATCHDOG_TIMEOUT,
} from './settings.js';

// Last tokens, and the semaphores' and latches' counters, are state that has to outlast every hold.
const PERMANENT =
  /^redisson_lock_token:|^permit$|^\{permit\}:timeout$|^\{(semaphore|latch)\}:[\w.]+$/;
// A grant that landed after its caller gave up may last one lease. The rest is for a busy machine.
const PATIENCE = 4 * WATCHDOG_TIMEOUT;
// A client that has had a lasting hold keeps one connection to its server, to hear of changed keys.
const INVALIDATIONS = '__redis__:invalidate';
const SIZED_PERMITS = '{sized}:timeout';
const LOOK_INTERVAL = 1_000;

function clientsFor(primitives: readonly Primitive[]): number {
  return new Set(primitives.map((primitive) => clientOf(primitive) === 'patient')).size;
}

async function onEach(
  servers: readonly RedisServer[],
  look: (server: RedisServer) => Promise<string[]>,
): Promise<string[]> {
  return (await Promise.all(servers.map(look))).flat();
}

async function keysOf(server: RedisServer): Promise<string[]> {
  return (await server.call<string[]>('keys', '*')).filter((key) => !PERMANENT.test(key));
}

async function unexpiringKeysOf(server: RedisServer): Promise<string[]> {
  const keys = await keysOf(server);
  const ttls = await Promise.all(keys.map((key) => server.call<number>('pttl', key)));
  return keys.filter((_, index) => ttls[index] === -1).map((key) => `${key} has no expiry`);
}

export async function findUnexpiringKeys(deployment: Deployment): Promise<string[]> {
  return onEach(await deployment.primaries(), unexpiringKeysOf);
}

/**
 * Looks for keys without an expiry during the run. Most keys are deleted after use, so a look at
 * the end would miss them.
 */
export async function watchForUnexpiringKeys(
  deployment: Deployment,
  found: string[],
  end: AbortSignal,
): Promise<void> {
  while (!end.aborted) {
    // A fault may have a server down, and a cluster's replicas refuse to say.
    const look = (server: RedisServer) => unexpiringKeysOf(server).catch(() => []);
    const keys = await onEach(deployment.servers, look);
    found.push(...keys.filter((key) => !found.includes(key)));
    await sleep(LOOK_INTERVAL, undefined, { ref: false });
  }
}

async function findSubscriptions(server: RedisServer, clients: number): Promise<string[]> {
  const channels = [
    ...(await server.call<string[]>('pubsub', 'channels')),
    // Redis 6.2 has no sharded channels.
    ...(await server.call<string[]>('pubsub', 'shardchannels').catch(() => [])),
  ];
  const [, listeners] = await server.call<[string, number]>('pubsub', 'numsub', INVALIDATIONS);
  return channels
    .filter((channel) => channel !== '__sentinel__:hello')
    .filter((channel) => channel !== INVALIDATIONS || listeners > clients)
    .map((channel) => `${channel} is still subscribed to`);
}

/** A permit that has expired is as good as free: the next call gives it back. */
async function findMissingPermits(deployment: Deployment): Promise<string[]> {
  const server = await deployment.primaryOf('permit');
  const counter = Number(await server.call('get', 'permit'));
  const free = counter + (await server.call<number>('zcount', '{permit}:timeout', 0, Date.now()));
  return free === PERMITS ? [] : [`${free} of ${PERMITS} permits are free`];
}

/** What idle clients leave in Redis. A lock that stays taken is being renewed for nobody. */
export async function findLeftovers(
  deployment: Deployment,
  settings: Settings,
  patience = PATIENCE,
): Promise<string[]> {
  const names = [...primitivesOf(settings).flatMap(namesOf), ...VOTES];
  const clients = crewOf(settings).reduce((sum, own) => sum + clientsFor(own), 0);
  const findTaken = async (server: RedisServer): Promise<string[]> =>
    (await keysOf(server))
      .filter((key) => names.includes(key) || key === SIZED_PERMITS)
      .map((key) => `${key} is still taken`);

  const unexpiring = await findUnexpiringKeys(deployment);
  const giveUpAt = performance.now() + patience;
  for (;;) {
    const isLastLook = performance.now() >= giveUpAt;
    const lingering = [
      ...(await onEach(deployment.servers, (server) => findSubscriptions(server, clients))),
      ...(await onEach(await deployment.primaries(), findTaken)),
      ...(names.includes('permit') ? await findMissingPermits(deployment) : []),
    ];
    if (lingering.length === 0 || isLastLook) return [...unexpiring, ...lingering];
    await sleep(100);
  }
}
