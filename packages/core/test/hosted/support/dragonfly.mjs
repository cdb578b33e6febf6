import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { listen, LOOPBACK } from '@leasehold/testkit';
import Parser from 'redis-parser';
import { encode } from './answering-proxy.mjs';

const HELLO = "return { 'server', 'redis', 'dragonfly_version', 'df-v1', 'mode', 'cluster' }";
const answering = (lua) => ['eval', lua, '0'];

function asDragonflyTakesIt([command, ...args]) {
  const name = command.toLowerCase();
  if (name === 'hello' && args.length === 0) return answering(HELLO);
  if (name === 'subscribe') {
    return answering(
      "return redis.error_reply('ERR SUBSCRIBE is not supported in cluster mode yet')",
    );
  }
  // Scripts are changed on their way, so their hashes are unknown.
  if (name === 'evalsha') return [name, '0'.repeat(40), ...args.slice(1)];
  if (name !== 'eval') return [command, ...args];
  return [name, args[0].replaceAll('redis.REDIS_VERSION_NUM', 'false'), ...args.slice(1)];
}

/** Makes a node of a Redis cluster answer as Dragonfly does with `cluster_mode=yes`. */
export async function startDragonflyBefore(server) {
  await server.call('acl', 'setuser', 'default', '-publish');
  const [sockets, requests] = [new Set(), []];
  const listener = createServer({ noDelay: true }, (socket) => {
    const upstream = connect({ host: server.host, port: server.port, noDelay: true });
    const returnReply = (words) => {
      requests.push(words);
      upstream.write(encode(asDragonflyTakesIt(words)));
    };
    const parser = new Parser({ returnReply, returnError: () => socket.destroy() });
    upstream.pipe(socket).on('data', (chunk) => parser.execute(chunk));
    for (const each of [socket, upstream]) {
      sockets.add(each);
      each.on('error', () => undefined).on('close', () => socket.destroy() && upstream.destroy());
    }
  });
  return {
    host: LOOPBACK,
    port: await listen(listener),
    requests,
    async stop() {
      for (const socket of sockets) socket.destroy();
      await once(listener.close(), 'close');
    },
  };
}
