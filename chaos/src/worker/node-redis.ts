import { setTimeout as sleep } from 'node:timers/promises';
import type { Address } from '@leasehold/testkit';
import { createClient, createCluster, createSentinel } from 'redis';
import type { WireTap } from './wire-tap.js';

const RETRY_PAUSE = 20;

type Subscribe = (channel: string, listener: (text: string, channel: string) => void) => unknown;

/** What the library uses of node-redis's client. */
interface Sender {
  sendCommand: (args: string[], options: unknown) => Promise<unknown>;
  duplicate: (options: unknown) => Sender;
  subscribe: Subscribe;
  sSubscribe: Subscribe;
}

function watch(link: Sender, tap: WireTap): Sender {
  const { sendCommand } = link;
  link.sendCommand = (args, options) => {
    const reply = sendCommand.call(link, args, options);
    tap.onCommand(args[0] as string, args.slice(1), reply);
    return reply;
  };
  for (const method of ['subscribe', 'sSubscribe'] as const) {
    const subscribe = link[method];
    link[method] = (channel, listener) =>
      subscribe.call(link, channel, (text, from) => {
        tap.onMessage(from, String(text));
        listener(text, from);
      });
  }
  return link;
}

/** The library talks only over copies of the user's clients, so those are what the tap is shown. */
export function tapNodeRedis(tap: WireTap): void {
  let base = createClient() as unknown as Sender;
  while (!Object.hasOwn(base, 'duplicate')) base = Object.getPrototypeOf(base) as Sender;
  const { duplicate } = base;
  base.duplicate = function (options) {
    return watch(duplicate.call(this, options), tap);
  };
}

function create(address: Address) {
  // node-redis never clears its connect timeout, which would pass for a timer of the library's.
  const socket = { reconnectStrategy: RETRY_PAUSE, connectTimeout: 0 };
  if (address.topology === 'single') {
    return createClient({ socket: { ...socket, host: address.host, port: address.port } });
  }
  const nodeAddressMap = address.natMap;
  if (address.topology === 'cluster') {
    const rootNodes = address.nodes.map((node) => ({ socket: { ...node } }));
    return createCluster({ rootNodes, nodeAddressMap, defaults: { socket } });
  }
  const { name, sentinels: sentinelRootNodes } = address;
  return createSentinel({
    name,
    sentinelRootNodes,
    nodeAddressMap,
    nodeClientOptions: { socket },
    sentinelClientOptions: { socket: { connectTimeout: 0 } },
  });
}

/** A cluster or a sentinel whose first connection fails stays closed, so this starts again. */
export async function connectNodeRedis(address: Address): Promise<ReturnType<typeof create>> {
  for (;;) {
    const redis = create(address);
    redis.on('error', () => undefined);
    try {
      await redis.connect();
      return redis;
    } catch {
      if (redis.isOpen) await redis.destroy();
      await sleep(RETRY_PAUSE);
    }
  }
}
