import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './run.mjs';

const INLINED = ['pubsub', 'watchdog'];

/** @param {string} workspace */
const compiled = (workspace, file = '') => join(root, 'packages', workspace, 'dist', file);

/** @param {string} path */
const read = (path) => readFileSync(path, 'utf8');

/**
 * A digest of all that a workspace's rolled-up declarations depend on.
 * @param {string} workspace
 */
function digestOfInputs(workspace) {
  const declarations = [workspace, ...INLINED].flatMap((name) =>
    readdirSync(compiled(name), { recursive: true, encoding: 'utf8' })
      .filter((file) => file.endsWith('.d.ts'))
      .sort()
      .map((file) => compiled(name, file)),
  );
  const tools = ['package-lock.json', 'scripts/api-extractor.mjs', 'scripts/bundle-types.mjs'];
  const texts = [...declarations, ...tools.map((file) => join(root, file))].map(read);
  return createHash('sha256').update(JSON.stringify(texts)).digest('hex');
}

/**
 * @param {string} entry
 * @param {string} target
 */
async function rollUp(entry, target) {
  // Loading it takes longer than a build with nothing to do.
  const { extract } = await import('./api-extractor.mjs');
  const succeeded = extract(entry, {
    bundledPackages: INLINED.map((name) => `@leasehold/${name}`),
    dtsRollup: { enabled: true, publicTrimmedFilePath: target, omitTrimmingComments: true },
  });
  if (!succeeded) throw new Error(`The declarations of ${entry} could not be rolled up.`);
}

/**
 * A workspace's public declarations as one text. That takes seconds, so it is kept for next time.
 * @param {string} workspace
 */
async function publicTypes(workspace) {
  const trimmed = compiled(workspace, '.trimmed.d.cts');
  const kept = compiled(workspace, '.public.d.cts');
  const stamp = compiled(workspace, '.public.sha256');
  const digest = digestOfInputs(workspace);
  if (!existsSync(kept) || !existsSync(stamp) || read(stamp) !== digest) {
    writeFileSync(stamp, '');
    await rollUp(compiled(workspace, 'index.d.ts'), trimmed);
    // The first pass drops `@internal` members, and the second the types that only they used.
    await rollUp(trimmed, kept);
    writeFileSync(stamp, digest);
  }
  return read(kept);
}

/**
 * Writes the declarations of one entry, whose exports at run time are `values`.
 * @param {string} workspace
 * @param {string[]} values
 * @param {string} dist
 */
export async function bundleTypes(workspace, values, dist) {
  // A second copy of `Client` would be another type, for its private fields.
  const types = (await publicTypes(workspace)).replaceAll(
    "'@leasehold/core'",
    "'../core/index.js'",
  );
  writeFileSync(join(dist, workspace, 'types.d.ts'), types);
  // A roll-up exports every class as a value, even one such as `Client` that is only a type.
  const classes = types.match(/(?<=^export declare (?:abstract )?class )\w+/gm) ?? [];
  const onlyTypes = classes.filter((name) => !values.includes(name)).map((name) => `type ${name}`);
  const named = [...values, ...onlyTypes].join(', ');
  writeFileSync(
    join(dist, workspace, 'index.d.ts'),
    `export type * from './types.js';\nexport { ${named} } from './types.js';\n`,
  );
}
