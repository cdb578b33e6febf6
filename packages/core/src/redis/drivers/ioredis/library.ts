import type * as Ioredis from 'ioredis';

let loaded: typeof Ioredis | undefined;

/** Loads ioredis on first need, which never comes for a user of node-redis or the mock. */
export function ioredis(): typeof Ioredis {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- `import()` would make createClient wait.
  return (loaded ??= require('ioredis') as typeof Ioredis);
}
