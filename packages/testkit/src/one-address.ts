import { endpointOf, type Endpoint } from './address.js';
import { LOOPBACK } from './ports.js';
import { FaultyProxy } from './proxy.js';
import { type Environment, RedisServer } from './redis-server.js';
import { addSlots, SLOT_COUNT, untilClusterIsUp } from './slots.js';
import { Twemproxy } from './twemproxy.js';
import { type Deployment, unsupported } from './types.js';

/** Servers that a client reaches through one address, `front`. */
function behind(front: Endpoint, servers: readonly RedisServer[], isProxy = false): Deployment {
  const addressOf = (where: Endpoint) =>
    ({ topology: 'single', ...endpointOf(where), ...(isProxy && { isProxy }) }) as const;
  return {
    address: addressOf(front),
    servers,
    primaries: () => Promise.resolve([...servers]),
    primaryOf: () => Promise.resolve(servers[0] as RedisServer),
    replicaOf: unsupported('replica'),
    throughProxy: async () => {
      const proxy = await FaultyProxy.start(front);
      return { address: addressOf(proxy), proxy };
    },
    restartEmpty: async () => void (await Promise.all(servers.map((each) => each.restart()))),
    async powerOff() {
      await Promise.all(servers.map((each) => each.kill()));
      return () => this.restartEmpty();
    },
    failOver: unsupported('replica'),
    failOverGracefully: unsupported('replica'),
    split: unsupported('replica'),
    moveSlot: unsupported('slots'),
    beginSlotMove: unsupported('slots'),
    stop: async () => void (await Promise.all(servers.map((each) => each.stop()))),
  };
}

export async function startSingle(environment?: Environment): Promise<Deployment> {
  const server = await RedisServer.start([], environment);
  return behind(server, [server]);
}

/** A cluster of one node, for a plain client: the shape of a sharded service behind one address. */
export async function startSharded(environment?: Environment): Promise<Deployment> {
  const args = ['--cluster-enabled', 'yes', '--cluster-announce-ip', LOOPBACK];
  const server = await RedisServer.start(args, environment);
  await addSlots(server, 0, SLOT_COUNT);
  await untilClusterIsUp(server);
  return {
    ...behind(server, [server]),
    restartEmpty: async () => void (await server.restart().then(() => untilClusterIsUp(server))),
  };
}

/** twemproxy over two servers. */
export async function startBehindTwemproxy(): Promise<Deployment> {
  const servers = await RedisServer.startGroup(2, () => []);
  const twemproxy = await Twemproxy.start(servers);
  const deployment = behind(twemproxy, servers, true);
  return {
    ...deployment,
    primaryOf: async (key = '') => {
      const port = await twemproxy.portServing(key);
      return servers.find((server) => server.port === port) as RedisServer;
    },
    powerOff: async () => {
      await twemproxy.stop();
      const powerOn = await deployment.powerOff();
      return () => powerOn().then(() => twemproxy.revive());
    },
    stop: () => twemproxy.stop().then(() => deployment.stop()),
  };
}
