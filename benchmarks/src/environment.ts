import { existsSync, readFileSync } from 'node:fs';
import { arch, availableParallelism, cpus, totalmem, type } from 'node:os';
import { join } from 'node:path';
import type { Options } from './options.js';
import type { RedisUnderTest } from './redis-under-test.js';

/** What a reader needs to repeat a run. It holds no address and no password. */
export interface Environment {
  readonly command: string;
  readonly date: string;
  readonly hardware: string;
  readonly node: string;
  readonly redis: string;
  readonly roundTripMs: number;
  readonly packages: Record<string, string>;
}

function versionOf(packageName: string): string {
  // Not by `require.resolve`, since a package's `exports` may hide its manifest.
  const manifest = module.paths
    .map((folder) => join(folder, packageName, 'package.json'))
    .find((path) => existsSync(path)) as string;
  return (JSON.parse(readFileSync(manifest, 'utf8')) as { version: string }).version;
}

/** The flags that bear on the figures. */
function commandOf(args: string[]): string {
  const flags = args
    .flatMap((arg) => /^(--redis|--out)=/.exec(arg)?.slice(1).concat('') ?? arg)
    .map((arg, index, all) => (all[index - 1] === '--redis' ? 'URL' : arg))
    .filter(
      (arg, index, all) => ![arg, all[index - 1]].some((it) => /^(-o|--out$)/.test(it ?? '')),
    );
  return ['npm run bench', ...(flags.length > 0 ? ['--'] : []), ...flags].join(' ');
}

export async function describeEnvironment(
  args: string[],
  options: Options,
  redis: RedisUnderTest,
): Promise<Environment> {
  const packages: Record<string, string> = {};
  for (const { id, packageName, version } of options.libraries) {
    if (packageName) packages[packageName] = versionOf(packageName);
    else if (version) packages[id] = version;
  }
  const processor = `${availableParallelism()} × ${cpus()[0]?.model ?? 'unknown processor'}`;
  const where = options.redis === undefined ? 'on the same machine' : 'given by URL';
  return {
    command: commandOf(args),
    date: new Date().toISOString().slice(0, 10),
    hardware: `${processor}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()} ${arch()}`,
    node: process.versions.node,
    redis: `${await redis.version()}, ${where}`,
    roundTripMs: redis.roundTrip,
    packages: { ...packages, ioredis: versionOf('ioredis') },
  };
}
