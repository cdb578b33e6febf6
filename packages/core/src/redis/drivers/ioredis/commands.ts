import type { Redis } from 'ioredis';
import {
  CLOSED,
  Failure,
  type FailureOutcome,
  type Link,
  type LinkListener,
} from '../../driver.js';
import { withoutArguments } from '../messages.js';
import { ioredis } from './library.js';
import { unansweredCommands } from './private-fields.js';
import { textCommand } from './text-command.js';

/** Converts an error of ioredis. Its outcome is `otherwise`, unless it is a reply from Redis. */
export function failureOf(
  given: Error & { lastNodeError?: Error },
  otherwise: FailureOutcome,
): Failure {
  // A cluster's own error says only that every node failed.
  const error = given.lastNodeError ?? given;
  // Check both ways: a minifier renames the class, and the user's ioredis may be another copy.
  const isReply = error.name === 'ReplyError' || error instanceof ioredis().ReplyError;
  const outcome = isReply ? 'rejected' : otherwise;
  if (!('command' in error)) return new Failure(outcome, error);
  return new Failure(outcome, withoutArguments(error));
}

/** `call` would wait for an automatic pipeline, and the user's `select()` could overtake it. */
function callNow(redis: Redis, name: string, args: string[]): Promise<unknown> {
  if (!redis.options.enableAutoPipelining) return redis.call(name, args);
  return redis
    .pipeline()
    .call(name, args)
    .exec()
    .then((results) => {
      const [error, reply] = results?.[0] ?? [];
      if (error) throw error;
      return reply;
    });
}

/** Rejects with what `explain` makes of ioredis's error. */
export function write(
  redis: Redis,
  name: string,
  args: string[],
  explain: (error: Error) => Failure,
): Promise<unknown> {
  // Another copy of ioredis would not know our Command.
  if (!((redis as object) instanceof ioredis().Redis)) {
    return callNow(redis, name, args).catch((error: Error) => Promise.reject(explain(error)));
  }
  return redis.sendCommand(textCommand(name, args, explain)) as Promise<unknown>;
}

/** `redis` must have the options of {@link NO_RECONNECT}. */
export function linkOver(redis: Redis, listener: LinkListener): Link {
  const explain = (error: Error): Failure => failureOf(error, 'unknown');
  const fail = (error: Error): Promise<never> => Promise.reject(explain(error));
  const onMessage = (channel: string, message: string): void =>
    listener.onMessage(channel, message);
  const onEnd = (): void => listener.onEnd(new Failure('unknown', CLOSED));
  // With no ready check, ioredis is ready before AUTH and SELECT are answered.
  const onReady = (): void =>
    void Promise.allSettled(unansweredCommands(redis)).then(() => listener.onReady());
  redis.on('ready', onReady).on('end', onEnd);
  redis.on('message', onMessage).on('smessage', onMessage).on('moved', onEnd);
  // End the link at any error. After a refused SELECT, ioredis would carry on in db 0. And when a
  // slot moves and the server unsubscribes us, ioredis 5 shows that only as an error.
  redis.on('error', (error: Error) => listener.onEnd(failureOf(error, 'unknown')));
  return {
    send: (command, args) => write(redis, command, args, explain),
    subscribe: (channel, isSharded) =>
      redis[isSharded ? 'ssubscribe' : 'subscribe'](channel).catch(fail),
    unsubscribe: (channel, isSharded) =>
      redis[isSharded ? 'sunsubscribe' : 'unsubscribe'](channel).catch(fail),
    cork: () => redis.stream.cork(),
    uncork: () => redis.stream.uncork(),
    close: () => redis.disconnect(),
  };
}
