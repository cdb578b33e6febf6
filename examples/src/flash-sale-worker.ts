// One of the flash sale's HTTP servers. `POST /locked?user=…` and `POST /unlocked?user=…` buy an item.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Stage } from './support/stage.js';

const stage = Stage.fromParent();
const { client, redis } = stage;
// All requests share this object. Each is a thread of its own, so they still exclude each other.
const lock = client.getLock('lock:sale');

/** Gives an HTTP status. Its checks are worth nothing unless nobody else runs it meanwhile. */
async function buy(user: string): Promise<number> {
  if ((await redis.lpos('orders', user)) !== null) return 409;
  const stock = Number(await redis.get('stock'));
  if (stock <= 0) return 410;
  await sleep(50); // The payment.
  await redis.set('stock', stock - 1);
  await redis.rpush('orders', user);
  return 201;
}

async function buyUnderLock(user: string): Promise<number> {
  if (!(await lock.tryLock(20_000, 10_000))) return 503;
  try {
    return await buy(user);
  } finally {
    await lock.unlock();
  }
}

const server = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url ?? '/', 'http://localhost');
  const user = searchParams.get('user');
  if (!user) return void response.writeHead(400).end();
  (pathname === '/unlocked' ? buy(user) : buyUnderLock(user)).then(
    (status) => response.writeHead(status).end(),
    (error) => response.writeHead(500).end(String(error)),
  );
});

server.listen(0, '127.0.0.1', () => process.send?.((server.address() as AddressInfo).port));

process.once('disconnect', () => {
  server.close().closeAllConnections();
  void stage.close();
});
