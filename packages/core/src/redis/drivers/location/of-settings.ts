import type { RedisOptions } from 'ioredis';
import { invalid, isRecord, mustBe } from '../../../api/options/checks.js';
import { quote } from '../../../util/quote.js';
import { DEFAULT_HOST, DEFAULT_PORT } from '../nodes.js';
import { type Location, type Server, tlsFor } from './location.js';
import { readOptions } from './option-types.js';
import { optionsInUrl } from './url.js';

const WANTED = 'a URL, ioredis options, or a client of ioredis, iovalkey or node-redis';
const DEFAULT_SENTINEL_PORT = 26379;

/** ioredis has null, false or empty text for what is not set. */
const orNone = <T>(value: T | null | false | ''): T | undefined => value || undefined;

/** Reads options whose types are right, as ioredis would. */
export function locationIn(options: RedisOptions): Location {
  const { host = DEFAULT_HOST, port = DEFAULT_PORT, path, name, sentinels, ...rest } = options;
  const { db = 0, keyPrefix, username, password, tls, family, natMap, ...others } = rest;
  const { sentinelUsername, sentinelPassword, sentinelTLS, enableTLSForSentinelMode, ...tuning } =
    others;

  // A list of sentinels that was left unset must not lead to a Redis on this machine.
  if (name && !(sentinels || path || options.host || options.port)) {
    throw invalid('redis.name names a primary, but neither sentinels nor an address is given.');
  }
  let server: Server = path ? { kind: 'socket', path } : { kind: 'address', host, port };
  let secured = path ? orNone(tls) : tlsFor(orNone(tls), host);
  if (sentinels) {
    if (!name) throw invalid("redis.name must be the primary's name, since sentinels are given.");
    const nodes = sentinels.map((each) => ({ ...each, port: each.port ?? DEFAULT_SENTINEL_PORT }));
    const access = {
      username: orNone(sentinelUsername),
      password: orNone(sentinelPassword),
      tls: orNone(sentinelTLS),
    };
    server = { kind: 'sentinel', name, nodes, access };
    secured = orNone(enableTLSForSentinelMode && tls);
  }
  return {
    server,
    db,
    keyPrefix: String(keyPrefix ?? ''),
    access: { username: orNone(username), password: orNone(password), tls: secured },
    family: orNone(family),
    addressMap: orNone(natMap),
    tuning,
  };
}

/** Options that are given beside a URL override it, but cannot switch its TLS off. */
function withUrl({ url, ...others }: Record<string, unknown>): RedisOptions {
  if (typeof url !== 'string') mustBe('redis.url', 'a string', url);
  const [parsed, given] = [optionsInUrl(url), readOptions(others)];
  const tls = parsed.tls && { ...parsed.tls, ...given.tls };
  return { ...parsed, ...(given.host && { path: undefined }), ...given, ...(tls && { tls }) };
}

/** Reads the `redis` option, if it is no client. */
export function locationOfSettings(value: unknown = {}): Location {
  if (typeof value === 'string') return locationIn(optionsInUrl(value));
  if (!isRecord(value)) mustBe('redis', WANTED, value);
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== null && Object.getPrototypeOf(prototype) !== null) {
    const name = (prototype as Partial<object>).constructor?.name;
    const what = `an instance of another class${name ? `, ${quote(name)}` : ''}`;
    throw invalid(`redis must be ${WANTED}, but is ${what}. Give the URL of its server instead.`);
  }
  return locationIn('url' in value ? withUrl(value) : readOptions(value));
}
