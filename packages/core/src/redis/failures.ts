import { LeaseholdError, quote } from '../errors.js';

const CONFLICT = /KEY_CONFLICT|WRONGTYPE/;
const PASSING =
  /\b(LOADING|BUSY|READONLY|MASTERDOWN|CLUSTERDOWN|TRYAGAIN|NOREPLICAS|MOVED|ASK)\b|max number of clients/;

/** Whether Redis answered with this error, as opposed to not answering. */
export function isReplyError(error: unknown): error is Error {
  return (error as Error | undefined)?.name === 'ReplyError';
}

/** Whether Redis said no in a way that trying again will not change. */
export function isRefusal(error: unknown): error is Error {
  return isReplyError(error) && !PASSING.test(error.message);
}

/** ioredis attaches the failed command, which can be AUTH with its password. */
function withoutCommand(error: Error): Error {
  if (!('command' in error)) return error;
  return Object.assign(new Error(error.message), { name: error.name });
}

function concerning(name: string | undefined): string {
  return name === undefined ? '' : ` for ${quote(name)}`;
}

export function unavailable(
  address: string,
  name: string | undefined,
  why: string | Error,
): LeaseholdError {
  const cause = typeof why === 'string' ? undefined : withoutCommand(why);
  // A failure to reach every address of a host has a code but no message.
  const reason =
    typeof why === 'string' ? why : why.message || ('code' in why ? String(why.code) : why.name);
  const message =
    `Redis at ${address} is unavailable${concerning(name)}: ${reason}. ` +
    'Check that it is running and reachable.';
  return new LeaseholdError('REDIS_UNAVAILABLE', message, name, cause);
}

function advice(reason: string): string {
  if (/\bOOM\b/.test(reason)) return 'Free memory or raise maxmemory.';
  if (/NOAUTH|WRONGPASS/.test(reason)) return 'Check the user name and password.';
  if (/channel|subscribe/i.test(reason)) {
    return 'Waiting needs pub/sub: grant the channels, or use getSpinLock().';
  }
  return "Check the server's settings and the user's ACL rights.";
}

/** The error for a failed command or connection. */
export function commandFailure(
  address: string,
  name: string | undefined,
  error: Error,
): LeaseholdError {
  if (!isRefusal(error)) return unavailable(address, name, error);
  const message =
    `Redis at ${address} refused a request${concerning(name)}: ${quote(error.message)}. ` +
    advice(error.message);
  return new LeaseholdError('REDIS_REFUSED', message, name, withoutCommand(error));
}

/** The error for one action of a batch, which Lua reports as text. */
export function actionFailure(address: string, name: string, text: string): LeaseholdError {
  if (!CONFLICT.test(text)) {
    return commandFailure(address, name, Object.assign(new Error(text), { name: 'ReplyError' }));
  }
  const message =
    `${quote(name)} is already the name of other data in Redis, which was left alone. ` +
    'Choose another name or a keyPrefix.';
  return new LeaseholdError('KEY_CONFLICT', message, name);
}
