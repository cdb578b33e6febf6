import type { RedisOptions } from 'ioredis';
import { invalid, mustBe } from '../../options/checks.js';

// No message shows the text, since it may hold a password.
const WANTED =
  'redis must be a URL such as redis://user:password@host:6379/0 (rediss:// for TLS), ' +
  'host:port or a socket path';
const SCHEME = /^([a-z][a-z\d+.-]*):\/\//i;
const SOCKET_PATH = /^(?:(?:redis\+)?unix:(?:\/\/)?)?(\.{0,2}\/(?!\/)[^?]*)(?:\?(.*))?$/is;
const OFF = /^(false|no|off|0|)$/i;

function refuse(why: string): never {
  throw invalid(`${WANTED}, but ${why}.`);
}

/** ioredis reads anything else as db 0. */
export function checkDb(db: unknown): void {
  if (db === undefined) return;
  const isText = typeof db === 'string' || typeof db === 'number';
  if (!isText || !/^\d+$/.test(String(db))) mustBe('redis.db', 'a whole number, at least 0', db);
}

/** A query's entries are ioredis options, but for `ssl` and `tls`, which switch TLS on. */
function optionsInQuery(query: URLSearchParams): RedisOptions {
  const options: Record<string, unknown> = {};
  for (const [key, text] of query) {
    const value = text.trim();
    if (key === 'family') options.family = Number(value);
    else if (!/^(ssl|tls)$/i.test(key)) options[key] = text;
    else if (/^RedisCloud/.test(value)) options.tls = { profile: value };
    else if (!OFF.test(value)) options.tls = {};
  }
  if (options.db !== undefined && !/^\d+$/.test(options.db as string))
    throw invalid('redis.db must be a whole number, at least 0, but the URL gives another.');
  return options;
}

function accountIn({ username, password }: URL): RedisOptions {
  if (username === '' && password === '') return {};
  try {
    return { username: decodeURIComponent(username), password: decodeURIComponent(password) };
  } catch {
    return refuse('a % in its user or password is not written as %25');
  }
}

/** The ioredis options that a URL, a `host:port` or a socket path stands for. */
export function parseRedisUrl(given: string): RedisOptions {
  const text = given.trim();
  const [, path, pathQuery] = SOCKET_PATH.exec(text) ?? [];
  if (path?.includes('://')) refuse('has a stray character before its scheme');
  if (path !== undefined) return { ...optionsInQuery(new URLSearchParams(pathQuery)), path };

  const scheme = SCHEME.exec(text)?.[1]?.toLowerCase();
  if (scheme !== undefined && !/^(redis|valkey)s?$/.test(scheme)) refuse('has another scheme');
  const whole = scheme === undefined ? `redis://${text}` : text;
  if (!URL.canParse(whole)) refuse('cannot be parsed');
  const url = new URL(whole);
  // These end the address early, and the user and password would be shown as host and port.
  if (url.hash !== '' || url.search.includes('@')) {
    refuse('a ?, # or @ in its user or password is not percent-encoded');
  }
  if (url.hostname === '') refuse('names no host');
  if (scheme === undefined && (url.port === '' || text.includes('://'))) refuse('is none of those');
  if (!/^\/?\d*$/.test(url.pathname)) refuse('its path is not a db number');

  return {
    ...((scheme === 'rediss' || scheme === 'valkeys') && { tls: {} }),
    ...optionsInQuery(url.searchParams),
    ...accountIn(url),
    host: url.hostname.replace(/^\[|\]$/g, ''),
    ...(url.port !== '' && { port: Number(url.port) }),
    ...(url.pathname.length > 1 && { db: Number(url.pathname.slice(1)) }),
  };
}
