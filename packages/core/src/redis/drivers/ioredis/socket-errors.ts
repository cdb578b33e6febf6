import type { Socket } from 'node:net';
import type { Cluster, Redis } from 'ioredis';
import { prepareWithCopies } from './client-copies.js';
import { connectorOf } from './private-fields.js';

const ignore = (): void => undefined;

/** A client is prepared only once, though it may be passed in again, or be a copy of one that was. */
const prepared = new WeakSet<Redis | Cluster>();

/**
 * ioredis listens for one error on each socket. A TLS socket can have two, such as a bad certificate
 * and then the server's alert, and Node would end the process at the second.
 */
export function absorbLateErrors<Client extends Redis | Cluster>(client: Client): Client {
  if (prepared.has(client)) return client;
  prepared.add(client);
  prepareWithCopies(client, (redis) => {
    prepared.add(redis);
    const connector = connectorOf(redis);
    let socket: Socket | undefined;
    Object.defineProperty(connector, 'stream', {
      get: () => socket,
      set: (next: Socket | undefined) => (socket = next?.on('error', ignore)),
      configurable: true,
    });
    const connect = connector.connectToSentinel?.bind(connector);
    if (connect === undefined) return;
    // ioredis would print the errors of the connections on which it listens for failovers.
    connector.connectToSentinel = (...args) =>
      absorbLateErrors(connect(...args)).on('error', ignore);
  });
  return client;
}
