export const CLIENT_IS_CLOSED =
  'the client given as redis is closed, or has stopped reconnecting. ' +
  'Connect it again, and close it only after the Leasehold client.';

export const CLIENT_WAS_NEVER_CONNECTED =
  'the node-redis client given as redis has never been connected. Await its connect() first.';

export const CLIENT_IS_NOT_OPEN =
  'the node-redis client given as redis has never been connected, or is closed. ' +
  'Await its connect() first, and close it only after the Leasehold client.';

/** Redis repeats the arguments of a command that it does not know, and AUTH's are secret. */
export function withoutArguments({ message }: Error): string {
  return message.replace(/, with args beginning with.*/s, '');
}
