import type { RedisOptions } from 'ioredis';
import { invalid, isRecord, mustBe } from '../../options/checks.js';
import { quote } from '../../util/quote.js';
import { checkDb, parseRedisUrl } from './url.js';

// ioredis ignores what it does not know, so a typo or another library's client would silently mean
// "lock on localhost". These are the options of versions 5 and 6.
const IOREDIS_OPTIONS = new Set(
  `Connector autoPipeliningIgnoredCommands autoResendUnfulfilledCommands autoResubscribe
  blockingTimeout blockingTimeoutGrace clientInfoTag commandQueue commandTimeout connectTimeout
  connectionName db disableClientInfo disconnectTimeout enableAutoPipelining enableOfflineQueue
  enableReadyCheck enableTLSForSentinelMode failoverDetector family himportFieldsets host keepAlive
  keyPrefix lazyConnect maintEndpointType maintNotifications maintRelaxedCommandTimeout
  maintRelaxedSocketTimeout maxLoadingRetryTime maxRetriesPerRequest monitor name natMap noDelay
  offlineQueue password path port preferredSlaves protocol readOnly reconnectOnError replyMapping
  retryStrategy role scripts sentinelCommandTimeout sentinelMaxConnections sentinelPassword
  sentinelReconnectStrategy sentinelRetryStrategy sentinelTLS sentinelUsername sentinels
  showFriendlyErrorStack socketTimeout stringNumbers tls updateSentinels username`.split(/\s+/),
);

/** Options that are given beside a URL go before it, but cannot switch its TLS off. */
function withUrl({ url, ...given }: Record<string, unknown>): RedisOptions {
  const options = Object.fromEntries(
    Object.entries(given).filter(([, each]) => each !== undefined),
  );
  if (typeof url !== 'string') mustBe('redis.url', 'a string', url);
  const parsed = parseRedisUrl(url);
  const tls = parsed.tls && { ...parsed.tls, ...(options.tls as object | undefined) };
  return { ...parsed, ...options, ...(tls && { tls }) };
}

/** The options that the `redis` option stands for, if it is no client. */
export function checkRedisOptions(value: unknown): RedisOptions {
  if (value === undefined) return { host: '127.0.0.1' };
  if (typeof value === 'string') return parseRedisUrl(value);
  const wanted = 'a URL, ioredis options, or a client of ioredis, iovalkey or node-redis';
  if (!isRecord(value)) mustBe('redis', wanted, value);
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== null && Object.getPrototypeOf(prototype) !== null) {
    const name = (prototype as Partial<object>).constructor?.name;
    const what = `an instance of another class${name ? `, ${quote(name)}` : ''}`;
    throw invalid(`redis must be ${wanted}, but is ${what}. Give the URL of its server instead.`);
  }
  const unknown = Object.keys(value).find((key) => key !== 'url' && !IOREDIS_OPTIONS.has(key));
  if (unknown !== undefined) {
    throw invalid(`redis must be ${wanted}, but ${quote(unknown)} is not an ioredis option.`);
  }
  checkDb(value.db);
  // It would be shown in errors, with any password.
  if (typeof value.host === 'string' && /@|:\/\//.test(value.host)) {
    throw invalid('redis.host must be a host name, but is a URL. Give that as redis.url.');
  }
  return 'url' in value ? withUrl(value) : { host: '127.0.0.1', ...value };
}
