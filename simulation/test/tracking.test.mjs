import { RedisServer, until } from '@leasehold/testkit';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import { Random } from '../dist/random.js';
import { Lua } from '../dist/redis/lua.js';
import { plain } from '../dist/redis/reply.js';
import { Server } from '../dist/redis/server.js';
import { Session } from '../dist/redis/session.js';
import { INVALIDATIONS } from '../dist/redis/tracking.js';
import { Loop } from '../dist/world/loop.js';

const STEPS = [
  'hset unread f 1',
  'exists absent lock',
  'hset lock f 1',
  'hset lock g 1',
  'exists lock',
  'hdel lock nobody',
  'set absent 1',
  'pexpire lock 100000',
  'exists lock last',
  'del lock',
  'set last 1',
];

/** `connect` takes a listener for messages, and gives a function that sends a command. */
async function keysHeard(connect) {
  const heard = [];
  const [receiver, reader, writer] = [connect((key) => heard.push(key)), connect(), connect()];
  const id = await receiver('client', 'id');
  await receiver('subscribe', INVALIDATIONS);
  await reader('client', 'tracking', 'on', 'redirect', String(id));
  for (const step of STEPS) await (step.startsWith('exists') ? reader : writer)(...step.split(' '));
  await until(() => heard.includes('last'));
  return heard;
}

describe('the model of client tracking', () => {
  const clients = [];
  let server;

  before(async () => (server = await RedisServer.start()));
  after(() => {
    for (const client of clients) client.disconnect();
    return server.stop();
  });

  it('tells of the same changes as a real server', async () => {
    const real = await keysHeard((onKey) => {
      const client = new Redis(server.url, { protocol: 2 });
      clients.push(client.on('message', (_, key) => onKey(key)));
      return (...words) => client.call(...words);
    });
    const model = new Server(
      'model',
      await Lua.load(),
      () => 0,
      new Random('model'),
      () => undefined,
    );
    const modelled = await keysHeard((onKey) => {
      let latest;
      const session = new Session(model, new Loop(), {
        onReply: (_, reply) => (latest = plain(reply)),
        onMessage: (_, key) => onKey(key),
      });
      return (...words) => {
        session.receive({ words });
        return latest;
      };
    });
    expect(real).to.deep.equal(['lock', 'absent', 'lock', 'lock', 'last']);
    expect(modelled).to.deep.equal(real);
  });
});
