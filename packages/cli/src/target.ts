import { createClient } from '@leasehold/core';
import { Redis, type RedisOptions } from 'ioredis';
import { EXIT, Failure, messageOf } from './failure.js';

/** What the flags say about where Redis is. */
export interface Target {
  /** For messages. It never holds a password. */
  readonly address: string;
  readonly seeds: { host: string; port: number }[];
  /** What every data node needs. */
  readonly access: RedisOptions;
  /** How to reach the first server, or the primary behind the sentinels. */
  readonly options: RedisOptions;
}

function parseUrl(url: string): RedisOptions {
  try {
    // Neither connects. The first refuses what ioredis would misread as another address.
    void createClient({ redis: url }).close();
    return new Redis(url, { lazyConnect: true }).options;
  } catch (error) {
    throw new Failure(EXIT.usage, messageOf(error).replace(/^redis/, '--redis or REDIS_URL'));
  }
}

export function parseTarget(urls: string, primaryName: string | undefined): Target {
  const servers = urls.split(/,(?=\w+:\/\/)/).map(parseUrl);
  const seeds = servers.map(({ host, port }) => ({ host: host as string, port: port as number }));
  const { username, password, db, tls, family } = servers[0] as RedisOptions;
  // The ready check needs INFO, which an ACL may forbid.
  const access = { username, password, db, tls, family, enableReadyCheck: false };
  const address = seeds.map(({ host, port }) => `${host}:${port}`).join(', ');
  if (primaryName === undefined) {
    return { address, seeds, access, options: { ...access, ...seeds[0] } };
  }
  if (primaryName === '') throw new Failure(EXIT.usage, "--sentinel needs the primary's name.");
  const options = {
    ...access,
    name: primaryName,
    sentinels: seeds,
    sentinelUsername: process.env.REDIS_SENTINEL_USERNAME,
    sentinelPassword: process.env.REDIS_SENTINEL_PASSWORD,
    sentinelTLS: tls,
    enableTLSForSentinelMode: Boolean(tls),
  };
  return { address: `${primaryName} (sentinels ${address})`, seeds, access, options };
}
