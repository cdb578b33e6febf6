import type { ClientSettings } from '../api/settings.js';
import type { RedisSource } from '../redis/drivers/select.js';

/** How a client reaches Redis, and how patient it is. Times are milliseconds. */
export interface ClientOptions extends ClientSettings {
  /**
   * A URL, `host:port` or a socket path; ioredis options, with or without a `url`; or your own
   * ioredis, iovalkey or node-redis client, which is never closed or reconfigured. The default is
   * 127.0.0.1:6379.
   */
  redis?: RedisSource;
}

/** How a client shuts down. */
export interface CloseOptions {
  /**
   * How many milliseconds to keep renewing while holders finish. An election's leader is told to
   * finish at once. The default is 0.
   */
  drain?: number;
  /**
   * Whether to free the holds that remain after that. Their code may still be running, so by
   * default they are left to run out.
   */
  release?: boolean;
}
