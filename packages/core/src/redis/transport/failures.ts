import { LeaseholdError } from '../../api/errors.js';
import { Failure } from '../driver.js';
import { quote } from '../../util/quote.js';

const CONFLICT = /KEY_CONFLICT|WRONGTYPE/;
const TEMPORARY =
  /\b(LOADING|BUSY|READONLY|MASTERDOWN|CLUSTERDOWN|TRYAGAIN|NOREPLICAS|UNBLOCKED|MOVED|ASK)\b|max number of clients|non local key|with replica instances/;

// twemproxy repeats the operating system's message for a broken connection. The rest are Envoy's.
const UPSTREAM_FAILURE =
  /^(ERR (Connection |Broken pipe|Host is|No route|Network is|Transport endpoint|Software caused|Operation timed|unknown$)|no upstream host|upstream (failure|protocol error))/;

/** Whether a proxy answered that it got no answer from Redis. */
export function isUpstreamFailure(error: Error): boolean {
  return UPSTREAM_FAILURE.test(error.message);
}

/** Whether Redis answered with this error, as opposed to not answering. */
export function isReplyError(error: unknown): boolean {
  return error instanceof Failure && error.outcome === 'rejected';
}

/** Whether Redis said no in a way that trying again will not change. */
export function isRefusal(error: Error): boolean {
  return isReplyError(error) && !TEMPORARY.test(error.message);
}

/** Whether it is the command that is refused or unknown, rather than the login. */
export function refusesCommand(error: Error): boolean {
  return isRefusal(error) && !/NOAUTH|WRONGPASS/.test(error.message) && !isUpstreamFailure(error);
}

/** Whether the server has become a replica since we connected to it. */
export function isDemotion(error: Error): boolean {
  return /^READONLY|^UNBLOCKED|with replica instances/.test(error.message);
}

function concerning(name: string | undefined): string {
  return name === undefined ? '' : ` for ${quote(name)}`;
}

export function unavailable(
  address: string,
  name: string | undefined,
  why: string | Failure,
): LeaseholdError {
  const [reason, cause] = typeof why === 'string' ? [why] : [why.message, why.cause];
  const message =
    `Redis at ${address} is unavailable${concerning(name)}: ${reason}. ` +
    'Check that it is running and reachable.';
  return new LeaseholdError('REDIS_UNAVAILABLE', message, name, cause);
}

/** For a user's client that is closed. Redis itself may be fine, so the driver gives the advice. */
export function driverEnded(
  address: string,
  name: string,
  why: string,
  { cause }: Failure,
): LeaseholdError {
  const message = `Redis at ${address} is unavailable${concerning(name)}: ${why}`;
  return new LeaseholdError('REDIS_UNAVAILABLE', message, name, cause);
}

export function notThroughProxy(address: string, name: string, what: string): LeaseholdError {
  const message =
    `Redis at ${address} is behind a proxy, which cannot carry ${what}. ` +
    'Do without it, or connect to the servers themselves.';
  return new LeaseholdError('REDIS_REFUSED', message, name);
}

export function replicationFailed(name: string, wanted: number, got?: number): LeaseholdError {
  const message =
    `The write for ${quote(name)} needs ${wanted} replica${wanted === 1 ? '' : 's'}, but ` +
    `${got ?? 'too few'} acknowledged it in time. Check the replicas, or raise replicas.timeout.`;
  return new LeaseholdError('REPLICATION_FAILED', message, name);
}

/** The error under `replicas: 'auto'`. */
export function notAcknowledged(name: string, hasLostReplica: boolean): LeaseholdError {
  const message = hasLostReplica
    ? `The primary for ${quote(name)} has just lost its last replica, as it would in a failover, ` +
      'and grants nothing for 2 s. Try again, or give the call a wait.'
    : `No replica acknowledged the write for ${quote(name)} in time, though the primary has one ` +
      'online. Check the replicas for lag or a stall.';
  return new LeaseholdError('REPLICATION_FAILED', message, name);
}

function advice(reason: string): string {
  if (/\bOOM\b/.test(reason)) return 'Free memory or raise maxmemory.';
  if (/MISCONF/.test(reason)) return 'Redis cannot save to disk. See its log.';
  if (/NOAUTH|WRONGPASS|invalid password/.test(reason)) return 'Check the user name and password.';
  if (/DB index|SELECT is not allowed/.test(reason)) return 'Check the db number.';
  if (/unknown command .ssubscribe/i.test(reason)) return "Before Redis 7, use pubsub: 'classic'.";
  if (/channel|subscribe/i.test(reason)) {
    return 'Waiting needs pub/sub: grant the channels, or use getSpinLock().';
  }
  return "Check the server's settings and the user's ACL rights.";
}

/** The error for a failed command or connection. */
export function commandFailure(
  address: string,
  name: string | undefined,
  error: Failure,
): LeaseholdError {
  if (!isRefusal(error)) return unavailable(address, name, error);
  const message =
    `Redis at ${address} refused a request${concerning(name)}: ${quote(error.message)}. ` +
    advice(error.message);
  return new LeaseholdError('REDIS_REFUSED', message, name, error.cause);
}

/** The error for one action of a batch, which Lua reports as text. */
export function actionFailure(address: string, name: string, text: string): LeaseholdError {
  if (!CONFLICT.test(text)) {
    return commandFailure(address, name, new Failure('rejected', text));
  }
  const message =
    `${quote(name)} is already the name of other data in Redis, which was left alone. ` +
    'Choose another name or a keyPrefix.';
  return new LeaseholdError('KEY_CONFLICT', message, name);
}
