// Every use of a field that ioredis keeps private or leaves out of its documentation. None has a
// public counterpart. test/drivers/private-fields.test.mjs fails if a version moves one.
import type { Socket } from 'node:net';
import type { Cluster, ClusterNode, Command, Redis, RedisOptions } from 'ioredis';

/** The part of a client that opens its sockets. */
interface Connector {
  /** Turns false when the client is told to disconnect. */
  connecting: boolean;
  /** What the client reports if `connect` gives it a socket that is already destroyed. */
  firstError?: Error;
  stream?: Socket;
  /** The client's own options, unless they are replaced. */
  options: RedisOptions;
  connect(emit: (event: 'error', error: Error) => void): Promise<unknown>;
  connectToSentinel?: (sentinel: unknown, options?: RedisOptions) => Redis;
}

interface PrivateFields {
  readonly connector: Connector;
  readonly prevCondition?: Redis['condition'];
  readonly startupNodes: ClusterNode[];
  readonly manuallyClosing?: boolean;
  readonly reconnectTimeout?: NodeJS.Timeout | null;
  socketTimeoutTimer?: NodeJS.Timeout;
  _readyCheck: (done: () => void) => void;
}

const fieldsOf = (client: Redis | Cluster) => client as unknown as PrivateFields;

export const connectorOf = (redis: Redis): Connector => fieldsOf(redis).connector;

/** The nodes that a cluster was created with. */
export const startupNodesOf = (cluster: Cluster): ClusterNode[] => fieldsOf(cluster).startupNodes;

export const isSubscriber = (redis: Redis): boolean => Boolean(redis.condition?.subscriber);

/** How many commands have been written and not yet answered. */
export const unansweredCount = (redis: Redis): number => redis.commandQueue.length;

/** The promises of those commands. */
export function unansweredCommands(redis: Redis): Promise<unknown>[] {
  return redis.commandQueue.toArray().map(({ command }) => (command as Command).promise);
}

/** The db of the latest `select()`. While it reconnects, ioredis keeps that in `prevCondition`. */
export function selectedDb(redis: Redis): number {
  const condition = fieldsOf(redis).prevCondition ?? redis.condition;
  return Number(condition?.select ?? redis.options.db ?? 0);
}

/** In ioredis 5, a client that is closed while it has no socket never reaches the status 'end'. */
export function wasClosedWithoutSocket(client: Redis | Cluster): boolean {
  const { manuallyClosing = false, reconnectTimeout } = fieldsOf(client);
  return /^(re|dis)connecting/.test(client.status) && manuallyClosing && !reconnectTimeout;
}

/** Call this once the status is 'reconnecting'. */
export function unrefReconnectTimer(client: Redis | Cluster): void {
  // A fake timer may be a plain number.
  fieldsOf(client).reconnectTimeout?.unref?.();
}

/** Call this once the status is 'reconnecting'. The client then waits for a `connect()`. */
export function cancelReconnect(client: Redis): void {
  clearTimeout(fieldsOf(client).reconnectTimeout ?? undefined);
}

/** ioredis 5 leaves this timer running after a close, where it would destroy the next socket. */
export function clearSocketTimeout(redis: Redis): void {
  const fields = fieldsOf(redis);
  clearTimeout(fields.socketTimeoutTimer);
  fields.socketTimeoutTimer = undefined;
}

/** Sets what AUTH is sent with on the socket that is being opened. */
export function setAuthArguments(redis: Redis, auth: string[]): void {
  Object.assign(redis.condition as object, { auth: auth.length === 1 ? auth[0] : auth });
}

/** AUTH is the only command that ioredis sends before it is ready and that every proxy accepts. */
export function useAuthAsReadyCheck(redis: Redis): void {
  fieldsOf(redis)._readyCheck = (done) => {
    const login = redis.condition?.auth;
    if (!login) return done();
    // If the password was wrong, ioredis has closed the socket by the time that this is answered.
    void redis.auth(login as string, () => redis.stream.writable && done());
  };
}
