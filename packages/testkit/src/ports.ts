import { createSocket } from 'node:dgram';
import { type EventEmitter, once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { randomInt } from 'node:crypto';
import pRetry from 'p-retry';

export const LOOPBACK = '127.0.0.1';
/** A cluster node also listens this far above its port. */
export const BUS_OFFSET = 10_000;

export async function listen(server: Server, port = 0): Promise<number> {
  await once(server.listen(port, LOOPBACK), 'listening');
  return (server.address() as AddressInfo).port;
}

async function becomesBound(socket: EventEmitter): Promise<boolean> {
  try {
    await once(socket, 'listening');
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    return false;
  }
}

async function isFree(port: number): Promise<boolean> {
  const server = createServer();
  if (!(await becomesBound(server.listen(port, LOOPBACK)))) return false;
  await once(server.close(), 'close');
  return true;
}

/**
 * Keeps a loopback port from every other test process until `release`, even while its server is down.
 * The mark is a UDP socket of the same number, which the system frees if this process dies.
 *
 * The port is free now, as is its cluster bus port. Both lie below the range that the system hands
 * out, so that an outgoing connection cannot take them either.
 */
export async function reservePort(): Promise<{ port: number; release: () => void }> {
  for (;;) {
    const port = randomInt(10_000, 10_000 + BUS_OFFSET);
    const mark = createSocket('udp4').unref();
    const isMarked = await becomesBound(mark.bind(port, LOOPBACK));
    const release = (): void => void mark.close();
    if (isMarked && (await isFree(port)) && (await isFree(port + BUS_OFFSET)))
      return { port, release };
    release();
  }
}

/** A port that is free now, and that no server which is down means to come back on. */
export async function freePort(): Promise<number> {
  const { port, release } = await reservePort();
  release();
  return port;
}

/** Another process can take a free port before a server listens on it, so `start` may run again. */
export function retryIfPortTaken<T>(start: () => Promise<T>): Promise<T> {
  return pRetry(start, {
    retries: 20,
    minTimeout: 1,
    factor: 1,
    onFailedAttempt(error) {
      if (!/already in use/i.test(error.message)) throw error;
    },
  });
}

export function listenOnFreePort(server: Server): Promise<number> {
  return retryIfPortTaken(async () => listen(server, await freePort()));
}
