import type { Cluster, Redis } from 'ioredis';
import type { Engine } from '../engine/engine.js';
import { commandFailure, unavailable } from '../redis/failures.js';

/** The servers behind a connection that has been ready. */
export function nodesOf({ connection }: Engine, role: 'master' | 'all'): Redis[] {
  const { redis, isCluster } = connection;
  return isCluster ? (redis as Cluster).nodes(role) : [redis as Redis];
}

/** Bounds a command that is about one server, and so cannot go through a script. */
export function answerTo<T>({ connection, settings }: Engine, command: Promise<T>): Promise<T> {
  const { responseTimeout } = settings;
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      reject(unavailable(connection.address, undefined, `no answer within ${responseTimeout} ms`));
    }, responseTimeout);
    void command
      .then(resolve, (error: Error) => reject(commandFailure(connection.address, undefined, error)))
      .finally(() => clearTimeout(timer));
  });
}
