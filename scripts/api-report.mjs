// Compares the API of the built package with the reports in `api/`. `--update` rewrites them.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { extract } from './api-extractor.mjs';
import { PUBLIC_ENTRIES } from './entries.mjs';
import { root } from './run.mjs';

const { values: options } = parseArgs({
  options: {
    update: { type: 'boolean', default: false },
    dist: { type: 'string', default: join(root, 'dist') },
    reports: { type: 'string', default: join(root, 'api') },
  },
});

const scratch = mkdtempSync(join(tmpdir(), 'leasehold-api-'));
const differing = PUBLIC_ENTRIES.filter(({ folder, report }) => {
  const apiReport = {
    enabled: true,
    reportFileName: report,
    reportFolder: resolve(options.reports),
    reportTempFolder: scratch,
    // Other entries would repeat all that they reach of core.
    includeForgottenExports: folder === 'core',
  };
  const entry = resolve(options.dist, folder, 'index.d.ts');
  return !extract(
    entry,
    { apiReport },
    { localBuild: options.update, printApiReportDiff: !options.update },
  );
});
rmSync(scratch, { recursive: true });

for (const { report } of differing) {
  console.error(
    `The API is not that of api/${report}.api.md. What is released must keep working. ` +
      'If the change is meant, run `npm run api:update` and commit the report.',
  );
  process.exitCode = 1;
}
