// Makes `dist/`, the published package, which needs no `@leasehold/*` package to be on a registry.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { bundleCode } from './bundle-code.mjs';
import { bundleTypes } from './bundle-types.mjs';
import { PUBLIC_ENTRIES } from './entries.mjs';
import { root } from './run.mjs';

const dist = join(root, 'dist');
rmSync(dist, { recursive: true, force: true });
const chunks = await bundleCode(dist);
for (const { folder } of PUBLIC_ENTRIES) {
  const values = chunks.find(({ name }) => name === `${folder}/index`)?.exports ?? [];
  await bundleTypes(folder, values, dist);
}
