import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { quote } from '../errors.js';
import { invalid, isRecord, mustBe } from './checks.js';

/** The `redis` option: the user's client, or what is needed to open one. */
export type RedisSource = { client: Redis | Cluster } | { url?: string; options: RedisOptions };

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

// By shape, because the user's ioredis may be another copy or version than ours.
function isIoredis(value: Record<string, unknown>): boolean {
  return ['evalsha', 'duplicate', 'defineCommand'].every((key) => typeof value[key] === 'function');
}

// ioredis reads anything else as db 0.
function checkDb(db: unknown): void {
  if (db === undefined) return;
  const isText = typeof db === 'string' || typeof db === 'number';
  if (!isText || !/^\d+$/.test(String(db))) mustBe('redis.db', 'a whole number, at least 0', db);
}

function checkUrl(url: string): string {
  // The message leaves the URL out, since it may hold a password.
  const wanted =
    'redis must be a URL such as redis://user:password@host:6379/0 (rediss:// for TLS)';
  if (!URL.canParse(url)) throw invalid(`${wanted}, but cannot be parsed.`);
  const { protocol, hostname, pathname, username, password, search, searchParams, hash } = new URL(
    url,
  );
  if (!/^rediss?:$/.test(protocol)) throw invalid(`${wanted}, but has another scheme.`);
  // These end the address early, and the user and password would be shown as host and port.
  if (hash !== '' || search.includes('@')) {
    throw invalid(`${wanted}, but a ?, # or @ in its user or password is not percent-encoded.`);
  }
  if (hostname === '') throw invalid(`${wanted}, but names no host.`);
  if (!/^\/?\d*$/.test(pathname)) throw invalid(`${wanted}, but its path is not a db number.`);
  checkDb(searchParams.get('db') ?? undefined);
  try {
    decodeURIComponent(username + password);
  } catch {
    throw invalid(`${wanted}, but a % in its user or password is not written as %25.`);
  }
  return url;
}

export function checkRedis(value: unknown): RedisSource {
  if (value === undefined) return { options: { host: '127.0.0.1' } };
  if (typeof value === 'string') return { url: checkUrl(value), options: {} };
  const wanted = 'a URL, ioredis options or an ioredis client';
  if (!isRecord(value)) mustBe('redis', wanted, value);
  if (isIoredis(value)) {
    checkDb((value.options as RedisOptions | undefined)?.db);
    return { client: value as unknown as Redis | Cluster };
  }

  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== null && Object.getPrototypeOf(prototype) !== null) {
    throw invalid(`redis must be ${wanted}, but is an instance of another class.`);
  }
  const unknown = Object.keys(value).find((key) => !IOREDIS_OPTIONS.has(key));
  if (unknown !== undefined) {
    throw invalid(`redis must be ${wanted}, but ${quote(unknown)} is not an ioredis option.`);
  }
  checkDb(value.db);
  return { options: { host: '127.0.0.1', ...value } };
}
