import { RedisServer } from '@leasehold/testkit';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import { Random } from '../dist/random.js';
import { Lua } from '../dist/redis/lua.js';
import { plain } from '../dist/redis/reply.js';
import { Server } from '../dist/redis/server.js';
import { Session } from '../dist/redis/session.js';
import { Loop } from '../dist/world/loop.js';

const CHANNELS = ['a', 'b', 'c'];
const COUNT = "return redis.pcall('pubsub', 'numsub', unpack(ARGV))";

/** `connect` gives a function that sends a command. */
async function countsSeen(connect) {
  const random = new Random('subscribers');
  const [asker, ...ears] = Array.from({ length: 4 }, connect);
  const counts = [];
  for (let left = 200; left > 0; left--) {
    await random.pick(ears)(random.pick(['subscribe', 'unsubscribe']), random.pick(CHANNELS));
    counts.push(await asker('eval', COUNT, '0', ...random.sample(CHANNELS, random.between(1, 3))));
  }
  return counts;
}

describe('the model of PUBSUB NUMSUB', () => {
  const clients = [];
  let server;

  before(async () => (server = await RedisServer.start()));
  after(() => {
    for (const client of clients) client.disconnect();
    return server.stop();
  });

  it('counts the same subscribers as a real server', async () => {
    const real = await countsSeen(() => {
      const client = new Redis(server.url, { protocol: 2 });
      clients.push(client);
      return (...words) => client.call(...words);
    });
    const ignore = () => undefined;
    const model = new Server('model', await Lua.load(), () => 0, new Random('model'), ignore);
    const modelled = await countsSeen(() => {
      let latest;
      const onReply = (_, reply) => (latest = plain(reply));
      const session = new Session(model, new Loop(), { onReply });
      return (...words) => {
        session.receive({ words });
        return latest;
      };
    });
    expect(real.flat()).to.include.members([0, 1, 2, 3]);
    expect(modelled).to.deep.equal(real);
  });
});
