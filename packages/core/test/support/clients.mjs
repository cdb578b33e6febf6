// The Redis clients that users bring. Each is loaded on first use, since node-redis takes a while.
import { createRequire } from 'node:module';
import { connectTo, until } from '@leasehold/testkit';

const load = createRequire(import.meta.url);
const ignore = () => undefined;

function ioredis(packageName) {
  return {
    hasKeyPrefix: true,
    load: () => load(packageName),
    hasMade: (redis) => redis instanceof load(packageName)[redis.isCluster ? 'Cluster' : 'Redis'],
    open(address, options) {
      const redis = connectTo(address, options, load(packageName));
      return {
        redis,
        connected: () => until(() => redis.status === 'ready'),
        close: () => redis.disconnect(),
      };
    },
  };
}

const loaded = new Map();

function classesOf(packageName) {
  const loadBeside = createRequire(load.resolve(packageName));
  const kinds = ['client', 'cluster', 'sentinel'];
  return kinds.map((kind) => loadBeside(`@redis/client/dist/lib/${kind}`).default);
}

/**
 * node-redis spends 40 ms on a class for each new address, and a test opens hundreds. Here it keeps
 * one for each set of commands.
 */
function loadNodeRedis(packageName) {
  if (loaded.has(packageName)) return loaded.get(packageName);
  for (const Base of classesOf(packageName)) {
    const [build, built] = [Base.factory.bind(Base), {}];
    Base.factory = (config) =>
      (built[[config?.RESP, ...Object.keys(config?.modules ?? {})]] ??= build(config));
  }
  return loaded.set(packageName, load(packageName)).get(packageName);
}

function createNodeRedis(library, address, { forNodes, ...common }) {
  const { topology, natMap: nodeAddressMap } = address;
  if (topology === 'cluster') {
    const rootNodes = address.nodes.map((socket) => ({ socket: { ...socket } }));
    return library.createCluster({ rootNodes, nodeAddressMap, defaults: forNodes, ...common });
  }
  if (topology === 'sentinel') {
    const { name, sentinels: sentinelRootNodes } = address;
    const where = { name, sentinelRootNodes, nodeAddressMap };
    return library.createSentinel({ ...where, nodeClientOptions: forNodes, ...common });
  }
  const socket = { host: address.host, port: address.port, ...forNodes.socket };
  // twemproxy hangs up on HELLO and CLIENT. Version 5 sends HELLO for any RESP that it is given.
  const RESP = library.createMultiDbClient ? 2 : undefined;
  const plain = address.isProxy && { RESP, disableClientInfo: true };
  return library.createClient({ ...forNodes, ...common, ...plain, socket });
}

function nodeRedis(packageName, { RESP, hasKeyPrefix, speaksResp3 }) {
  return {
    hasKeyPrefix,
    RESP,
    speaksResp3,
    isNodeRedis: true,
    load: () => loadNodeRedis(packageName),
    hasMade: (redis) => classesOf(packageName).some((Base) => redis instanceof Base),
    /** Takes the options of ioredis that have a counterpart, and passes on node-redis's own. */
    open(address, options = {}) {
      const {
        db,
        username,
        password,
        enableOfflineQueue,
        stringNumbers,
        lazyConnect,
        forNodes,
        ...rest
      } = options;
      const library = loadNodeRedis(packageName);
      let isClosed = false;
      const socket = { reconnectStrategy: () => !isClosed && 20, ...forNodes?.socket };
      const typeMapping = { [library.RESP_TYPES.NUMBER]: String };
      const redis = createNodeRedis(library, address, {
        RESP,
        ...(stringNumbers && { commandOptions: { typeMapping } }),
        ...rest,
        forNodes: {
          username,
          password,
          database: db,
          disableOfflineQueue: enableOfflineQueue === false,
          ...forNodes,
          socket,
        },
      }).on('error', ignore);
      const connecting = lazyConnect ? undefined : redis.connect();
      const settled = connecting?.catch(ignore);
      return {
        redis,
        connected: () => connecting,
        async close() {
          isClosed = true;
          // Version 5 leaves a socket open if it is closed while it connects.
          if (address.topology !== 'single') await settled;
          if (redis.isOpen) await redis.destroy();
        },
      };
    },
  };
}

const libraries = {
  ioredis5: ioredis('ioredis'),
  ioredis6: ioredis('ioredis6'),
  iovalkey: ioredis('iovalkey'),
  'node-redis5-resp2': nodeRedis('redis', { speaksResp3: false, hasKeyPrefix: false }),
  'node-redis5-resp3': nodeRedis('redis', { RESP: 3, speaksResp3: true, hasKeyPrefix: false }),
  'node-redis6': nodeRedis('redis6', { speaksResp3: true, hasKeyPrefix: true }),
};

export const CLIENTS = Object.fromEntries(
  Object.entries(libraries).map(([name, library]) => [name, { name, ...library }]),
);

const named = process.env.LEASEHOLD_TEST_DRIVER;
if (named && !Object.hasOwn(CLIENTS, named)) {
  throw new Error(`LEASEHOLD_TEST_DRIVER must be one of ${Object.keys(CLIENTS).join(', ')}`);
}

/** The client that the fixture gives to Leasehold on every topology, if the environment names one. */
export const namedClient = named ? CLIENTS[named] : undefined;
