import { RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import { makePlan } from '../dist/plan.js';
import { Random } from '../dist/random.js';
import { Lua } from '../dist/redis/lua.js';
import { plain } from '../dist/redis/reply.js';
import { Session } from '../dist/redis/session.js';
import { World } from '../dist/world/world.js';

/** Takes a primary through the loss and the promotion of its replica, and gives what it answers. */
async function answersOf({ primary, replica, freezeReplica, thawReplica, promote }) {
  const ids = [];
  const info = async (send) => {
    const text = await send('info', 'replication');
    const id = /^master_replid:([\da-f]{40})\r$/m.exec(text)[1];
    if (!ids.includes(id)) ids.push(id);
    const fields = text.match(/^role:\w+|^connected_slaves:\d+|(?<=^slave0:.*)state=\w+/gm);
    return [...fields, `id ${ids.indexOf(id)}`];
  };
  const inOneWrite = (timeout) =>
    Promise.all([primary('set', 'k', 'v'), primary('wait', '1', timeout), primary('get', 'k')]);

  const answers = { atFirst: [await info(primary), await inOneWrite('20000')] };
  answers.ofReplica = (await info(replica)).slice(0, 2);
  freezeReplica();
  answers.frozen = [await inOneWrite('50'), await info(primary)];
  thawReplica();
  answers.thawed = await primary('wait', '1', '20000');
  await promote();
  answers.deposed = [await inOneWrite('50'), await info(primary)];
  answers.promoted = await info(replica);
  return answers;
}

async function modelled() {
  const random = new Random('replication');
  const server = { offersTracking: true, refuses: 'nothing', waitsFor: 'own writes' };
  const plan = { ...makePlan(random, {}), startsWithReplica: true, server };
  const { loop, deployments } = new World(plan, random, await Lua.load());
  const [deployment] = deployments;
  const connect = (to) => {
    const replies = [];
    const session = new Session(to, loop, { onReply: (_, reply) => replies.shift()(plain(reply)) });
    return (...words) =>
      new Promise((resolve) => {
        replies.push(resolve);
        session.receive({ words });
        void loop.run({ afterStep: () => replies.length > 0, onTimePassed: () => undefined });
      });
  };
  return {
    primary: connect(deployment.primary),
    replica: connect(deployment.replica),
    freezeReplica: () => deployment.stream.holdFor(10_000),
    thawReplica: () => undefined,
    promote() {
      deployment.loseReplica();
      deployment.promote();
    },
  };
}

describe('the model of replication', () => {
  const clients = [];
  let servers;

  before(async () => {
    const first = await RedisServer.start(['--repl-diskless-sync-delay', '0']);
    servers = [first, await RedisServer.start(['--replicaof', '127.0.0.1', String(first.port)])];
  });
  after(() => {
    for (const client of clients) client.disconnect();
    return Promise.all(servers.map((server) => server.stop()));
  });

  it('answers INFO and a pipelined WAIT as a real primary and replica do', async () => {
    const [primary, replica] = servers.map(({ url }) => {
      const client = new Redis(url, { protocol: 2 });
      clients.push(client);
      return (...words) => client.call(...words);
    });
    const shows = async (text) => (await primary('info', 'replication')).includes(text);
    await until(() => shows('state=online'));
    const real = await answersOf({
      primary,
      replica,
      freezeReplica: () => servers[1].signal('SIGSTOP'),
      thawReplica: () => servers[1].signal('SIGCONT'),
      async promote() {
        await replica('replicaof', 'no', 'one');
        await until(() => shows('connected_slaves:0'));
      },
    });
    expect(real.frozen[0]).to.deep.equal(['OK', 0, 'v']);
    expect(await answersOf(await modelled())).to.deep.equal(real);
  });
});
