import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { root } from '../../../scripts/run.mjs';

const CACHE = join(root, 'node_modules/.cache/leasehold-releases');

/** The entry of the package as it would be published now. */
export const CURRENT = createRequire(import.meta.url).resolve('leasehold');

function unpack(commit, folder) {
  const tar = join(folder, 'source.tar');
  try {
    const args = ['archive', '--output', tar, commit, 'packages', 'scripts', 'tsconfig.base.json'];
    execFileSync('git', args, { cwd: root, stdio: 'pipe' });
  } catch (cause) {
    throw new Error(
      `These tests build commit ${commit}, which git cannot find here. ` +
        'Run them in a clone with its history (`git fetch --unshallow`).',
      { cause },
    );
  }
  execFileSync('tar', ['-xf', tar, '-C', folder]);
}

/**
 * Builds the library of a past commit, once, and gives its entry. It runs on the checkout's
 * dependencies, so one that only a past release needs stays among the `devDependencies`.
 */
export async function buildRelease(commit) {
  const recipe = createHash('sha256').update(readFileSync(fileURLToPath(import.meta.url)));
  const entry = join(CACHE, `${commit}-${recipe.digest('hex').slice(0, 8)}.cjs`);
  if (existsSync(entry)) return entry;

  mkdirSync(CACHE, { recursive: true });
  const folder = mkdtempSync(join(CACHE, 'source-'));
  const sourceOf = (workspace) => join(folder, 'packages', workspace, 'src/index.ts');
  try {
    unpack(commit, folder);
    // In some releases the script exports its work, and in others it does it as it loads.
    const { embedLua } = await import(pathToFileURL(join(folder, 'scripts/embed-lua.mjs')));
    embedLua?.();
    const outfile = join(folder, 'bundle.cjs');
    await build({
      entryPoints: [sourceOf('core')],
      alias: {
        '@leasehold/pubsub': sourceOf('pubsub'),
        '@leasehold/watchdog': sourceOf('watchdog'),
      },
      tsconfig: join(folder, 'tsconfig.base.json'),
      bundle: true,
      packages: 'external',
      platform: 'node',
      outfile,
    });
    // In one step, so that another run never sees half of it.
    renameSync(outfile, entry);
    return entry;
  } finally {
    rmSync(folder, { recursive: true });
  }
}
