import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { randomInt } from 'node:crypto';

export const LOOPBACK = '127.0.0.1';
/** A cluster node also listens this far above its port. */
export const BUS_OFFSET = 10_000;

export async function listen(server: Server, port = 0): Promise<number> {
  await once(server.listen(port, LOOPBACK), 'listening');
  return (server.address() as AddressInfo).port;
}

async function isFree(port: number): Promise<boolean> {
  const server = createServer();
  try {
    await listen(server, port);
    await once(server.close(), 'close');
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    return false;
  }
}

/**
 * A loopback port that is free now, as is its cluster bus port. Both lie below the range that the
 * system hands out, so that an outgoing connection cannot take them while a server restarts.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_000, 10_000 + BUS_OFFSET);
    if ((await isFree(port)) && (await isFree(port + BUS_OFFSET))) return port;
  }
}

/** Listens on a {@link freePort}, and on another if some process was quicker. */
export async function listenOnFreePort(server: Server): Promise<number> {
  for (;;) {
    try {
      return await listen(server, await freePort());
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}
