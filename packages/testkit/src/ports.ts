import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { randomInt } from 'node:crypto';

export const LOOPBACK = '127.0.0.1';

export async function listen(server: Server, port = 0): Promise<number> {
  await once(server.listen(port, LOOPBACK), 'listening');
  return (server.address() as AddressInfo).port;
}

/**
 * A loopback port that is free now. It lies below the range that the system hands out, so that an
 * outgoing connection cannot take it while a server restarts.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const server = createServer();
    try {
      const port = await listen(server, randomInt(10_000, 32_000));
      await once(server.close(), 'close');
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}
