// ioredis ignores an option that it does not know, and takes text as it comes. So a typo would mean
// "lock on localhost", 'false' would mean true, and '5000' as a timeout would end the process.
import type { RedisOptions } from 'ioredis';
import yn from 'yn';
import { invalid, isRecord, numberIn } from '../../../api/options/checks.js';
import { LONGEST_TIMER } from '../../../api/options/settings.js';
import { quote } from '../../../util/quote.js';

interface OptionType {
  readonly wanted: string;
  /** Gives undefined for what it cannot read. */
  read(value: unknown): unknown;
}

interface Option {
  readonly name: string;
  readonly type: OptionType;
}

const wordIn = (value: unknown): string =>
  Object(value) === value ? '' : String(value).trim().toLowerCase();

function wholeNumber(least: number, most: number): OptionType {
  return {
    wanted: `a whole number from ${least} to ${most}`,
    read(value) {
      const number = numberIn(value) as number;
      return Number.isInteger(number) && number >= least && number <= most ? number : undefined;
    },
  };
}

function oneOf(choices: Record<string, unknown>): OptionType {
  const byWord = new Map(Object.entries(choices));
  return {
    wanted: `one of ${[...byWord.keys()].join(', ')}`,
    read: (value) => byWord.get(wordIn(value)),
  };
}

function satisfying(wanted: string, fits: (value: unknown) => boolean): OptionType {
  return { wanted, read: (value) => (fits(value) ? value : undefined) };
}

const COUNT = wholeNumber(0, LONGEST_TIMER);
const PORT = wholeNumber(1, 65_535);
const FLAG: OptionType = { wanted: 'true or false', read: (value) => yn(wordIn(value)) };
const FUNCTION = satisfying('a function', (value) => typeof value === 'function');
const TIME: OptionType = {
  wanted: `milliseconds, from 0 to ${LONGEST_TIMER}`,
  read: (value) => COUNT.read(typeof value === 'number' ? Math.ceil(value) : value),
};
const RETRIES: OptionType = {
  wanted: 'a whole number, or null',
  read: (value) => (/^(null|-1|infinity)$/.test(wordIn(value)) ? null : COUNT.read(value)),
};
/** Every character of a password or a prefix counts, a space too. */
const EXACT_TEXT: OptionType = {
  wanted: 'text with no lone surrogate',
  read(value) {
    if (typeof value === 'number') return String(value);
    return typeof value === 'string' && value.isWellFormed() ? value : undefined;
  },
};
const WORD: OptionType = {
  wanted: 'text that is not empty',
  read: (value) => (EXACT_TEXT.read(value) as string | undefined)?.trim() || undefined,
};
const HOST: OptionType = {
  wanted: 'a host name or an IP address (a URL goes in redis.url, and a port in redis.port)',
  read(value) {
    const host = (WORD.read(value) as string | undefined)?.replace(/^\[(.+)\]$/, '$1');
    // Refuse what looks like a URL, since errors show the host and a URL may hold a password. One
    // colon means host:port, and more mean IPv6.
    return host === undefined || /[@/\s]|^[^:]*:[^:]*$/.test(host) ? undefined : host;
  },
};
const TLS_PROFILES = ['RedisCloudFixed', 'RedisCloudFlexible'];
const TLS: OptionType = {
  wanted: "true, false, or the options of Node's TLS",
  read(value) {
    if (isRecord(value)) return value;
    const profile = TLS_PROFILES.find((each) => each.toLowerCase() === wordIn(value));
    return profile === undefined ? yn(wordIn(value)) && {} : { profile };
  },
};
const SENTINELS: OptionType = {
  wanted: 'a list of one or more { host, port }',
  read(value) {
    if (!Array.isArray(value) || value.length === 0 || !value.every(isRecord)) return undefined;
    return value.map((sentinel) => readOptions(sentinel, 'redis.sentinels[]'));
  },
};

// The options of versions 5 and 6.
const TYPES: [OptionType, string][] = [
  [HOST, 'host'],
  [PORT, 'port'],
  [COUNT, 'db sentinelMaxConnections'],
  [TLS, 'tls sentinelTLS'],
  [SENTINELS, 'sentinels'],
  [WORD, 'path name maintEndpointType maintNotifications'],
  [
    EXACT_TEXT,
    'keyPrefix username password sentinelUsername sentinelPassword connectionName clientInfoTag',
  ],
  [
    TIME,
    `blockingTimeout blockingTimeoutGrace commandTimeout connectTimeout disconnectTimeout keepAlive
    maintRelaxedCommandTimeout maintRelaxedSocketTimeout maxLoadingRetryTime sentinelCommandTimeout
    socketTimeout`,
  ],
  [RETRIES, 'maxRetriesPerRequest'],
  [
    FLAG,
    `autoResendUnfulfilledCommands autoResubscribe commandQueue disableClientInfo
    enableAutoPipelining enableOfflineQueue enableReadyCheck enableTLSForSentinelMode
    failoverDetector lazyConnect noDelay offlineQueue readOnly showFriendlyErrorStack stringNumbers
    updateSentinels`,
  ],
  [
    {
      wanted: 'false, since a monitor can take no lock',
      read: (value) => (yn(wordIn(value)) === false ? false : undefined),
    },
    'monitor',
  ],
  [oneOf({ 0: 0, 4: 4, 6: 6, ipv4: 4, ipv6: 6 }), 'family'],
  [oneOf({ 2: 2, 3: 3 }), 'protocol'],
  [oneOf({ legacy: 'legacy', resp3: 'resp3' }), 'replyMapping'],
  [oneOf({ master: 'master', slave: 'slave' }), 'role'],
  [
    FUNCTION,
    'Connector reconnectOnError retryStrategy sentinelReconnectStrategy sentinelRetryStrategy',
  ],
  [
    satisfying('an object or a function', (value) => Object(value) === value),
    'autoPipeliningIgnoredCommands himportFieldsets natMap preferredSlaves scripts',
  ],
];

/** By the option's name in lower case. */
const OPTIONS = new Map<string, Option>(
  TYPES.flatMap(([type, names]) =>
    names.split(/\s+/).map((name) => [name.toLowerCase(), { name, type }] as const),
  ),
).set('ssl', { name: 'tls', type: TLS });

/** The option of ioredis that a name stands for, in whatever letter case. */
export function optionNamed(name: string): string | undefined {
  return OPTIONS.get(name.trim().toLowerCase())?.name;
}

/**
 * Reads each option as its type, and refuses any that is unknown or cannot be read. No message shows
 * a value, since a password may be in the wrong place.
 */
export function readOptions(
  given: Record<string, unknown> | URLSearchParams,
  subject = 'redis',
): RedisOptions {
  const options: Record<string, unknown> = {};
  let mayBeSecret = false;
  for (const [key, value] of given instanceof URLSearchParams ? given : Object.entries(given)) {
    const { name, type }: Option =
      OPTIONS.get(wordIn(key)) ?? refuseName(key, subject, mayBeSecret);
    // What follows a password in a query may be its rest, after an & that was not escaped.
    mayBeSecret = given instanceof URLSearchParams && /password/i.test(name);
    if (value === undefined) continue;
    // Null means "none", except for these three, where ioredis would fall back to a local default.
    const read = value === null && !/^(host|port|db)$/.test(name) ? null : type.read(value);
    if (read === undefined) throw invalid(`${subject}.${name} must be ${type.wanted}.`);
    // A timeout of 0 is meant as no limit, but ioredis would fail each command at once, so drop it.
    if (!read && /^(command|socket)Timeout$/.test(name)) continue;
    if (name in options && JSON.stringify(options[name]) !== JSON.stringify(read)) {
      throw invalid(`${subject}.${name} is given twice, with different values. Keep one.`);
    }
    options[name] = read;
  }
  return options;
}

function refuseName(name: string, subject: string, mayBeSecret: boolean): never {
  if (mayBeSecret || !/^[\w .-]*$/.test(name)) {
    throw invalid(
      `${subject} has an entry that is not an ioredis option, and may be part of a password. ` +
        'Write each as name=value, and percent-encode only the value.',
    );
  }
  const hint = /^\s*database\s*$/i.test(name) ? ' The database goes in db.' : '';
  throw invalid(`${subject} has ${quote(name)}, which is not an ioredis option.${hint}`);
}
