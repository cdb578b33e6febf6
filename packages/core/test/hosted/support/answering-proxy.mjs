import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { listen, LOOPBACK } from '@leasehold/testkit';
import Parser from 'redis-parser';

export function encode(reply) {
  if (reply instanceof Error) return `-${reply.message}\r\n`;
  if (reply === null) return '$-1\r\n';
  if (typeof reply === 'number') return `:${reply}\r\n`;
  if (Array.isArray(reply)) return `*${reply.length}\r\n${reply.map(encode).join('')}`;
  return `$${Buffer.byteLength(reply)}\r\n${reply}\r\n`;
}

/**
 * Imitates a proxy that sends each script to the server of its first key, and leaves every other
 * command to `answer(words)`. `servers` may change while it runs.
 */
export async function startAnsweringProxy(servers, answer) {
  function serve([command, ...args]) {
    const name = command.toLowerCase();
    if (name === 'ping') return 'PONG';
    if (!name.startsWith('eval') || args[1] === '0') return answer([name, ...args]);
    const shard = createHash('md5').update(args[2]).digest()[0] % servers.length;
    return servers[shard].call(name, ...args).catch((error) => error);
  }

  const sockets = new Set();
  const listener = createServer({ noDelay: true }, (socket) => {
    let inOrder = Promise.resolve();
    const returnReply = (words) => {
      const reply = serve(words);
      inOrder = inOrder.then(async () => socket.write(encode(await reply)));
    };
    const parser = new Parser({ returnReply, returnError: () => socket.destroy() });
    sockets.add(socket);
    socket.on('data', (chunk) => parser.execute(chunk)).on('error', () => undefined);
  });
  const port = await listen(listener);
  return {
    port,
    url: `redis://${LOOPBACK}:${port}`,
    async stop() {
      for (const socket of sockets) socket.destroy();
      await once(listener.close(), 'close');
    },
  };
}
