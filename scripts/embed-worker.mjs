// Puts the worker thread's program, with its Redis client, into a module as text. A bundled
// application has neither a file to start it from nor a node_modules to find the client in.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { root } from './run.mjs';
import { writeIfChanged } from './write-if-changed.mjs';

/** @param {string} folder */
function licenceOf(folder) {
  const path = join(root, folder);
  const { name, license } = JSON.parse(readFileSync(join(path, 'package.json'), 'utf8'));
  const file = readdirSync(path).find((each) => /^licen[cs]e/i.test(each));
  return `${name} (${license})\n${file ? readFileSync(join(path, file), 'utf8') : ''}`;
}

/** @param {string} entry */
function programOf(entry) {
  const { outputFiles, metafile } = buildSync({
    absWorkingDir: root,
    entryPoints: [`packages/core/src/${entry}`],
    alias: {
      '@leasehold/pubsub': './packages/pubsub/src/index.ts',
      '@leasehold/watchdog': './packages/watchdog/src/index.ts',
    },
    bundle: true,
    platform: 'node',
    target: 'node20',
    minify: true,
    keepNames: true,
    // The `debug` package colours its output if it finds this.
    external: ['supports-color'],
    write: false,
    metafile: true,
  });
  const packages = Object.keys(metafile.inputs).flatMap(
    (input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? [],
  );
  const licences = [...new Set(packages)].sort().map(licenceOf).join('\n').replaceAll('*/', '* /');
  return JSON.stringify(`${outputFiles[0]?.text}/*\n${licences}*/\n`);
}

writeIfChanged(
  join(root, 'packages/core/src/redis/drivers/worker-source.ts'),
  `export const watcherSource = ${programOf('client/worker-main.ts')} as string;\n` +
    `export const renewerSource = ${programOf('client/worker-renewer.ts')} as string;\n`,
);
