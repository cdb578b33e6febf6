// The same tests for Jest, Vitest and sinon, each of which gives its own `tool`.
const { randomUUID } = require('node:crypto');
const { setImmediate } = require('node:timers');
const { Redis } = require('ioredis');
const RedisMock = require('ioredis-mock');
const onMock = require('./on-mock.cjs');
const onServer = require('./on-server.cjs');

const realDate = Date.now;
const BACKENDS = {
  mock: {
    ...onMock,
    connect: (name) => new RedisMock({ host: name }),
    channels: (redis) => redis.channels.eventNames(),
  },
  server: {
    ...onServer,
    connect: () => new Redis(process.env.SERVER_URL),
    channels: (redis) => redis.pubsub('CHANNELS'),
  },
};

/** Runs `test` with timers that are faked before the import, the client, or its second use. */
async function run(tool, library, backend, fakedBefore, test) {
  const name = randomUUID();
  const clients = [];
  const open = (options) => clients[clients.push(library.createClient(options)) - 1];
  if (fakedBefore !== 'second use') tool.fake();
  const redis = backend.connect(name);
  try {
    // On a server, one has a connection of its own and the other has the user's.
    const client = open({ redis: backend === BACKENDS.mock ? redis : process.env.SERVER_URL });
    const rival = open({ redis });
    if (fakedBefore === 'second use') {
      for (const each of clients) await each.getLock(name).withLock(() => undefined);
      tool.fake();
    }
    const untilSubscribed = async (part) => {
      // On the mock, one turn puts the waiter to sleep, so that only a message can wake it.
      do await new Promise((resolve) => setImmediate(resolve));
      while (!(await backend.channels(redis)).some((channel) => channel.includes(part)));
    };
    await test({ tool: { ...tool, realDate }, redis, client, rival, open, name, untilSubscribed });
  } finally {
    await Promise.all(clients.map((client) => client.close()));
    tool.restore();
    redis.disconnect();
  }
}

function forgetLeasehold() {
  for (const path of Object.keys(require.cache))
    if (/packages.\w+.dist/.test(path)) delete require.cache[path];
}

module.exports = function defineTests(it, tool) {
  for (const fakedBefore of ['import', 'client', 'second use']) {
    if (fakedBefore === 'import') tool.fake();
    (tool.forgetModules ?? forgetLeasehold)();
    const library = require('@leasehold/core');
    if (fakedBefore === 'import') tool.restore();

    for (const [where, backend] of Object.entries(BACKENDS)) {
      const tests = { ...backend.inAnyOrder, ...(fakedBefore === 'import' && backend.inOneOrder) };
      for (const [title, test] of Object.entries(tests)) {
        it(`${where}, faked before the ${fakedBefore}: ${title}`, () =>
          run(tool, library, backend, fakedBefore, test));
      }
    }
  }
};
