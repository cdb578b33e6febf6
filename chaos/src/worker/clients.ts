import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, type ClientOptions, createClient } from '@leasehold/core';
import { type Address, connectTo } from '@leasehold/testkit';
import { Cluster, Redis } from 'ioredis';
import type { WorkerInput } from '../messages.js';
import {
  HOT_WATCHDOG_TIMEOUT,
  REPLICA_TIMEOUT,
  RESPONSE_TIMEOUT,
  type Settings,
  WATCHDOG_TIMEOUT,
} from '../settings.js';
import { tapIoredis } from './ioredis-tap.js';
import type { Recorder } from './recorder.js';
import type { WireTap } from './wire-tap.js';

/** A worker's Leasehold clients. */
export interface Clients {
  readonly usual: Client;
  /** For the hot names. */
  readonly patient: Client;
  /** One for each of RedLock's servers. */
  readonly voters: readonly Client[];
  /** A client that has never connected fails a call whose wait has no limit. */
  untilConnected(): Promise<void>;
  close(): Promise<void>;
}

interface Connection {
  readonly redis: ClientOptions['redis'];
  readonly close?: () => unknown;
}

const REPLICA_OPTIONS = {
  auto: undefined,
  one: { count: 1, timeout: REPLICA_TIMEOUT },
  off: false,
} as const;

type Connect = (address: Address) => Connection | Promise<Connection>;

async function loadDriver({ driver }: Settings, tap: WireTap): Promise<Connect> {
  if (driver === 'node-redis') {
    // node-redis is slow to load, so it is imported only when a run uses it.
    const { connectNodeRedis, tapNodeRedis } = await import('./node-redis.js');
    tapNodeRedis(tap);
    return async (address) => {
      const redis = await connectNodeRedis(address);
      return { redis, close: () => redis.destroy() };
    };
  }
  for (const { prototype } of [Redis, Cluster]) tapIoredis(prototype, tap);
  return (address) => {
    // Behind one address the client opens its own connection; elsewhere it is given one.
    if (address.topology === 'single') return { redis: `redis://${address.host}:${address.port}` };
    const redis = connectTo(address);
    return { redis, close: () => redis.disconnect() };
  };
}

export async function openClients(
  input: WorkerInput,
  recorder: Recorder,
  tap: WireTap,
): Promise<Clients> {
  const connect = await loadDriver(input.settings, tap);
  const main = await connect(input.address);
  const voters = await Promise.all(input.voters.map(async (voter) => connect(voter)));
  const clients: Client[] = [];

  function open({ redis }: Connection, options?: Partial<ClientOptions>): Client {
    const client = createClient({
      redis,
      watchdogTimeout: WATCHDOG_TIMEOUT,
      responseTimeout: RESPONSE_TIMEOUT,
      onDeadlock: 'reject',
      ...options,
    });
    client.on('renewalFailed', ({ owner }) => recorder.onRenewalFailed(owner));
    client.on('deadlock', ({ cycle }) => recorder.onDeadlock(cycle));
    clients.push(client);
    return client;
  }

  const replicas = REPLICA_OPTIONS[input.settings.replicas];
  const usual = open(main, { replicas });
  const patient = open(main, { replicas, watchdogTimeout: HOT_WATCHDOG_TIMEOUT });
  return {
    usual,
    patient,
    async untilConnected() {
      for (const client of [usual, patient]) {
        const lock = client.getLock('unused');
        while (await lock.isLocked().catch(() => true)) await sleep(100);
      }
    },
    voters: voters.map((voter) => open(voter)),
    async close() {
      await Promise.all(clients.map((client) => client.close()));
      for (const { close } of [main, ...voters]) await close?.();
    },
  };
}
