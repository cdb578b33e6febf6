import type { RedisOptions } from 'ioredis';
import { invalid } from '../../../api/options/checks.js';
import { readOptions } from './option-types.js';

// No message shows the text, since it may hold a password.
const WANTED =
  'redis must be a URL such as redis://user:password@host:6379/0 (rediss:// for TLS), ' +
  'host:port or a socket path';
const SCHEME = /^([a-z][a-z\d+.-]*):\/\//i;
const SOCKET_PATH = /^(?:(?:redis\+)?unix:(?:\/\/)?)?(\.{0,2}\/(?!\/)[^?]*)(?:\?(.*))?$/is;

function refuse(why: string): never {
  throw invalid(`${WANTED}, but ${why}.`);
}

/** Adds a query's entries to what the rest of the URL says. Neither may silently win. */
function withQuery(stated: RedisOptions, query: URLSearchParams): RedisOptions {
  const options = readOptions(query);
  for (const [name, value] of Object.entries(stated)) {
    const other: unknown = options[name as keyof RedisOptions] ?? value;
    if (other !== value) refuse(`its query gives another ${name}`);
  }
  if ((stated.host ?? options.host) && (stated.path ?? options.path)) {
    refuse('names both a host and a path');
  }
  return { ...options, ...stated };
}

function accountIn({ username, password }: URL): RedisOptions {
  const given = Object.entries({ username, password }).filter(([, text]) => text !== '');
  try {
    return Object.fromEntries(given.map(([name, text]) => [name, decodeURIComponent(text)]));
  } catch {
    return refuse('a % in its user or password is not written as %25');
  }
}

/** The ioredis options that a URL, a `host:port` or a socket path stands for. */
export function optionsInUrl(given: string): RedisOptions {
  const text = given.trim();
  const [, path, pathQuery] = SOCKET_PATH.exec(text) ?? [];
  if (path?.includes('://')) refuse('has a stray character before its scheme');
  if (path !== undefined) return withQuery({ path }, new URLSearchParams(pathQuery));

  const scheme = SCHEME.exec(text)?.[1]?.toLowerCase();
  if (scheme !== undefined && !/^(redis|valkey)s?$/.test(scheme)) refuse('has another scheme');
  const whole = scheme === undefined ? `redis://${text}` : text;
  if (!URL.canParse(whole)) refuse('cannot be parsed');
  const url = new URL(whole);
  // An unescaped ? or # ends the address early, and errors would show the password as the port.
  if (url.hash !== '' || url.search.includes('@')) {
    refuse('a ?, # or @ in its user or password is not percent-encoded');
  }
  if (url.hostname === '') refuse('names no host');
  if (scheme === undefined && (url.port === '' || text.includes('://'))) refuse('is none of those');
  if (!/^\/?\d*$/.test(url.pathname)) refuse('its path is not a db number');

  const stated = readOptions({
    ...accountIn(url),
    host: url.hostname,
    port: url.port || undefined,
    db: url.pathname.slice(1) || undefined,
  });
  const options = withQuery(stated, url.searchParams);
  const needsTls = scheme === 'rediss' || scheme === 'valkeys';
  return needsTls ? { ...options, tls: options.tls || {} } : options;
}
