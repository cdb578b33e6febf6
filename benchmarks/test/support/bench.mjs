import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/** The flags that add one of this folder's adapters. */
export const peer = (name) => ['--peer', pathOf(`${name}.mjs`)];

/** One short round with few holds and waiters. Later flags override these. */
export const MOMENT = ['--rounds', '1', '--duration', '10', '--scale', '0.002'];

/** Runs the suite as a process, and gives what it printed and wrote. */
export async function bench(args, onStart, settings) {
  const out = mkdtempSync(join(tmpdir(), 'leasehold-bench-'));
  const env = {
    ...process.env,
    BENCH_REDIS_URL: undefined,
    REDISSON_CLASSPATH: undefined,
    ...settings,
  };
  const argv = [pathOf('../../dist/main.js'), '--out', out, ...args];
  const run = await new Promise((resolve) => {
    const child = execFile(process.execPath, argv, { env }, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
    onStart?.(child);
  });
  const [json, svg, markdown] = ['json', 'svg', 'md']
    .map((extension) => join(out, `results.${extension}`))
    .map((path) => (existsSync(path) ? readFileSync(path, 'utf8') : undefined));
  rmSync(out, { recursive: true });
  return { ...run, json, svg, markdown, ...JSON.parse(json ?? '{}') };
}

export const entryOf = (scenario, library) =>
  scenario.entries.find((entry) => entry.library === library && entry.chosen);
