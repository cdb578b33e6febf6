import { join, parse, resolve } from 'node:path';

/** What the suite knows of a library without loading it. */
export interface Library {
  readonly id: string;
  readonly role: 'ours' | 'peer' | 'baseline';
  /** The path of its adapter, which only its own processes load. */
  readonly adapter: string;
  readonly packageName?: string;
  readonly polls?: boolean;
  /** Whether it can keep a hold alive by itself. */
  readonly renews?: boolean;
  /** Whether its adapter can use a cluster. */
  readonly clusters?: boolean;
  /** On a cluster, auto-pipelining groups its scripts wrongly, and it retries them for ever. */
  readonly cannotPipelineCluster?: boolean;
  /** It was given with `--peer`. */
  readonly isUsers?: boolean;
  /** It is another checkout's build of the library with this id, given with `--against`. */
  readonly copyOf?: string;
  /** What it puts before a name to make the key. */
  readonly keyPrefix?: string;
  /** Its waiters can sleep through a release. They are noted and left, so that it keeps a score. */
  readonly missesWakeUps?: boolean;
  /** Its adapter is a Java program, which runs only the scenarios that `suitsJvm`. */
  readonly isJava?: boolean;
  /** Its version, where no package tells it. */
  readonly version?: string;
}

function builtIn(id: string, role: Library['role'], traits: Partial<Library>): Library {
  return { id, role, adapter: join(__dirname, 'adapters', `${id}.js`), ...traits };
}

/** Redisson itself takes part only when `REDISSON_CLASSPATH` lists its jars. */
function redissonIn(classPath: string | undefined): Library[] {
  if (!classPath) return [];
  const version =
    /\bredisson-(?:all-)?(\d[\w.-]*)\.jar/.exec(classPath)?.[1] ?? 'of unknown version';
  // The JVM runs it from source.
  const adapter = join(__dirname, '..', 'src', 'adapters', 'RedissonPeer.java');
  return [{ id: 'redisson', role: 'peer', adapter, isJava: true, version }];
}

export const LIBRARIES: readonly Library[] = [
  builtIn('leasehold', 'ours', { packageName: '@leasehold/core', renews: true, clusters: true }),
  builtIn('leasehold-withlock', 'ours', {}),
  builtIn('redis-semaphore', 'peer', {
    packageName: 'redis-semaphore',
    polls: true,
    renews: true,
    clusters: true,
    keyPrefix: 'mutex:',
  }),
  builtIn('redlock', 'peer', { packageName: 'redlock', polls: true }),
  builtIn('sesamecare-redlock', 'peer', {
    packageName: '@sesamecare-oss/redlock',
    polls: true,
    clusters: true,
    cannotPipelineCluster: true,
    renews: true,
  }),
  builtIn('node-redisson', 'peer', {
    packageName: 'node-redisson',
    renews: true,
    missesWakeUps: true,
  }),
  ...redissonIn(process.env.REDISSON_CLASSPATH),
  builtIn('bare', 'baseline', { polls: true, clusters: true }),
];

/** One of ours as another checkout has built it, with that checkout's own adapter. */
export function copyIn(checkout: string, library: Library): Library {
  const adapter = resolve(checkout, 'benchmarks', 'dist', 'adapters', `${library.id}.js`);
  const id = `other-${library.id}`;
  return { ...library, id, adapter, packageName: undefined, copyOf: library.id };
}

/** A peer whose adapter the user wrote. */
export function peerFromFile(path: string): Library {
  return { id: parse(path).name, role: 'peer', adapter: resolve(path), isUsers: true };
}
