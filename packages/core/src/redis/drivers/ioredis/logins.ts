import { Socket } from 'node:net';
import type { Cluster, Redis } from 'ioredis';
import { CLOSED } from '../../driver.js';
import { authArguments, type Authenticator, type Session } from '../authenticator.js';
import { prepareWithCopies } from './client-copies.js';
import { connectorOf, isSubscriber, setAuthArguments } from './private-fields.js';

/** Has a client that has not connected yet, and every copy of it, log in through `authenticator`. */
export function useAuthenticator(client: Redis | Cluster, authenticator: Authenticator): void {
  prepareWithCopies(client, (redis) => logInThrough(authenticator, redis));
}

function logInThrough(authenticator: Authenticator, redis: Redis): void {
  const session: Session = {
    isReady: () => redis.status === 'ready',
    isSubscriber: () => isSubscriber(redis),
    logIn: (login) => redis.call('auth', authArguments(login, redis.options.username)),
    close: () => redis.disconnect(),
  };
  const forget = (): void => authenticator.forget(session);
  redis.on('close', forget).on('end', forget);

  // ioredis cannot wait for a password, so fetch one in the connector, just before each socket
  // opens.
  const connector = connectorOf(redis);
  const connect = connector.connect.bind(connector);
  connector.connect = async (emit) => {
    connector.connecting = true;
    const login = await authenticator.source.ask().catch((error: Error) => error);
    if (!connector.connecting) throw new Error(CLOSED);
    // A rejection would end the client for good. A destroyed socket makes it retry.
    if (login instanceof Error) {
      connector.firstError = login;
      return new Socket().destroy();
    }
    setAuthArguments(redis, authArguments(login, redis.options.username));
    authenticator.keep(session, login);
    return connect(emit);
  };
}
