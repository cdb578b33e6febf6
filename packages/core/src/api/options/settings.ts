import type {
  ClientSettings,
  DeadlockMode,
  PubSubMode,
  ReentryMode,
  ReplicaOptions,
} from '../settings.js';
import {
  checkChoice,
  checkOptions,
  checkTtl,
  checkWellFormed,
  invalid,
  isRecord,
  mustBe,
  numberIn,
} from './checks.js';
import { checkMaxStall } from './task.js';

export interface Settings {
  readonly credentials: ClientSettings['credentials'];
  readonly keyPrefix: string;
  readonly watchdogTimeout: number;
  readonly responseTimeout: number;
  /** Undefined if it was not asked for, which means no limit. */
  readonly maxStall: number | undefined;
  readonly pubsub: PubSubMode;
  readonly replicas: 'auto' | false | ReplicaOptions;
  readonly reentry: ReentryMode;
  readonly onDeadlock: DeadlockMode;
}

const CLIENT_OPTIONS = [
  'redis',
  'credentials',
  'keyPrefix',
  'watchdogTimeout',
  'responseTimeout',
  'maxStall',
  'pubsub',
  'replicas',
  'reentry',
  'onDeadlock',
] as const;
const SHORTEST_WATCHDOG_TIMEOUT = 100;
export const LONGEST_TIMER = 2 ** 31 - 1;

function checkRange(value: unknown, argument: string, least: number, most = Infinity): number {
  const time = checkTtl(numberIn(value), argument);
  if (time < least) mustBe(argument, `at least ${least} ms`, value);
  if (time > most) mustBe(argument, `at most ${most} ms`, value);
  return time;
}

function checkReplicas(value: unknown, responseTimeout: number): Settings['replicas'] {
  const word = typeof value === 'string' ? value.trim().toLowerCase() : value;
  if (word === 'auto') return word;
  if (word === false || word === 'false') return false;
  if (!isRecord(value)) mustBe('replicas', "'auto', false or { count, timeout }", value);
  const given = checkOptions(value, ['count', 'timeout']);
  const [count, timeout] = [numberIn(given.count), given.timeout];
  if (typeof count !== 'number' || !Number.isSafeInteger(count) || count < 1) {
    mustBe('replicas.count', 'a whole number, at least 1', count);
  }
  const time = checkRange(timeout, 'replicas.timeout', 1);
  if (time >= responseTimeout) {
    mustBe('replicas.timeout', `less than responseTimeout (${responseTimeout} ms)`, timeout);
  }
  return { count, timeout: time };
}

export function checkSettings(options: unknown): Settings {
  const {
    credentials,
    keyPrefix = '',
    watchdogTimeout = 30_000,
    responseTimeout = 3_000,
    maxStall,
    pubsub = 'auto',
    replicas = 'auto',
    reentry = 'implicit',
    onDeadlock = 'report',
  } = checkOptions(options, CLIENT_OPTIONS);
  if (typeof keyPrefix !== 'string') mustBe('keyPrefix', 'a string', keyPrefix);
  checkWellFormed(keyPrefix, 'keyPrefix');
  // The message leaves the value out, since it may be the password itself.
  if (credentials !== undefined && typeof credentials !== 'function') {
    throw invalid('credentials must be a function that gives { username, password, expiresAt }.');
  }
  const timeout = checkRange(responseTimeout, 'responseTimeout', 1, LONGEST_TIMER);
  return {
    credentials: credentials as Settings['credentials'],
    keyPrefix,
    watchdogTimeout: checkRange(watchdogTimeout, 'watchdogTimeout', SHORTEST_WATCHDOG_TIMEOUT),
    responseTimeout: timeout,
    maxStall: checkMaxStall(numberIn(maxStall)),
    pubsub: checkChoice(pubsub, 'pubsub', ['auto', 'classic', 'sharded']),
    replicas: checkReplicas(replicas, timeout),
    reentry: checkChoice(reentry, 'reentry', ['implicit', 'explicit']),
    onDeadlock: checkChoice(onDeadlock, 'onDeadlock', ['report', 'reject']),
  };
}
