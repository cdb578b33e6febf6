import { readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { build } from 'rolldown';
import { PUBLIC_ENTRIES } from './entries.mjs';
import { root } from './run.mjs';

/** @param {string} workspace */
const source = (workspace, file = 'index.ts') => join(root, 'packages', workspace, 'src', file);

const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const declared = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });

// It has a file of its own, which is read only when a worker starts.
const WORKER_SOURCE = './worker-source.js';

/** @param {string} id */
function isExternal(id) {
  if (id === WORKER_SOURCE) return true;
  if (isBuiltin(id) || declared.some((name) => `${id}/`.startsWith(`${name}/`))) return true;
  // Otherwise a development dependency would be copied into the package unnoticed.
  if (/^(?!@leasehold\/)[@a-z][^:]*$/.test(id)) {
    throw new Error(`The package imports ${id}. Add it to the root package.json's dependencies.`);
  }
  return false;
}

/**
 * Writes the package's JavaScript and gives its chunks. Rolldown does it, because esbuild cannot
 * share a chunk between CommonJS entries, and each would have its own classes and contexts.
 * @param {string} dist
 */
export async function bundleCode(dist) {
  const { output } = await build({
    cwd: root,
    platform: 'node',
    input: {
      ...Object.fromEntries(
        PUBLIC_ENTRIES.map(({ folder }) => [`${folder}/index`, source(folder)]),
      ),
      'core/worker-source': source('core', 'redis/drivers/worker-source.ts'),
      'cli/main': source('cli', 'main.ts'),
      // `leasehold run` forks it by this name.
      'cli/supervisor': source('cli', 'run/supervisor.ts'),
    },
    external: isExternal,
    makeAbsoluteExternalsRelative: false,
    resolve: {
      // To the sources, since the modules that tsc writes are CommonJS and cannot share a scope.
      alias: {
        '@leasehold/core/dist/internal.js': source('core', 'internal.ts'),
        '@leasehold/core': source('core'),
        '@leasehold/pubsub': source('pubsub'),
        '@leasehold/watchdog': source('watchdog'),
      },
    },
    // Any older target would turn private fields into slow WeakMaps.
    transform: { target: 'node20' },
    onLog: (level, log, handle) => handle(level === 'warn' ? 'error' : level, log),
    output: {
      dir: dist,
      format: 'cjs',
      strict: true,
      esModule: true,
      keepNames: true,
      minifyInternalExports: false,
      chunkFileNames: '[name].js',
      codeSplitting: {
        groups: [
          {
            name: 'core/leasehold',
            test: /packages.(core|pubsub|watchdog).src.(?!redis.drivers.worker-source)/,
          },
          { name: 'cli/supervision', test: /packages.cli.src/, minShareCount: 2 },
        ],
      },
    },
  });
  return output.filter((file) => file.type === 'chunk');
}
