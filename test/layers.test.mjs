// The checks that keep core in shape, each shown a fault that it must catch.
import { exec, execFile } from 'node:child_process';
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { ESLint, Linter } from 'eslint';

const root = join(import.meta.dirname, '..');

describe('the rules for imports', () => {
  const imports = {
    'util/up.ts': ['../redis/transport/low.js', 'downward-only'],
    'line/up.ts': ['../lease/low.js', 'downward-only'],
    'lock/lua.ts': ['../primitives/latch/low.lua.js', 'downward-only'],
    'lock/one.ts': ['./other.js', 'no-cycle'],
    'lock/other.ts': ['./one.js'],
    'lock/client.ts': ['ioredis', 'only-drivers-know-clients'],
    'redis/transport/pick.ts': ['../drivers/low.js', 'drivers-are-injected'],
    'redis/drivers/route.ts': ['../transport/low.js', 'drivers-only-send'],
    'primitives/mutex/peer.ts': ['../latch/low.lua.js', 'primitives-stand-alone'],
    'lock/stray.ts': ['../misc/low.js', 'in-a-layer'],
    'lock/lost.ts': ['./nowhere.js', 'resolvable'],
    'lock/fine.ts': ['../lease/low.js'],
    'redis/drivers/fine.ts': ['ioredis'],
  };
  const leaves = ['redis/transport/', 'lease/', 'redis/drivers/', 'misc/'].map(
    (each) => `${each}low.ts`,
  );

  it('catch each kind of fault, in an import of a type too, and nothing else', async () => {
    const project = await mkdtemp(join(tmpdir(), 'leasehold-layers-'));
    const put = async (file, text) => {
      const path = join(project, 'packages/core/src', file);
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, text);
    };
    try {
      await mkdir(join(project, 'node_modules/ioredis'), { recursive: true });
      await writeFile(join(project, 'node_modules/ioredis/index.js'), '');
      for (const file of [...leaves, 'primitives/latch/low.lua.ts']) await put(file, '');
      for (const [file, [target]] of Object.entries(imports)) {
        await put(file, `import type { Thing } from '${target}';\nexport type Own = Thing;\n`);
      }
      const { stdout } = await promisify(execFile)(
        join(root, 'node_modules/.bin/depcruise'),
        ['packages', '--config', join(root, '.dependency-cruiser.cjs'), '--output-type', 'json'],
        { cwd: project },
      );
      const found = JSON.parse(stdout).summary.violations.map(({ from, rule }) => [
        from,
        rule.name,
      ]);
      const planted = Object.entries(imports).filter(([, [, rule]]) => rule);
      expect(found).to.have.deep.members(
        planted.map(([file, [, rule]]) => [`packages/core/src/${file}`, rule]),
      );
    } finally {
      await rm(project, { recursive: true });
    }
  });

  it('are run by `npm run lint` on every workspace, and find a cycle in each', async () => {
    const { workspaces, scripts } = JSON.parse(await readFile(join(root, 'package.json'), 'utf8'));
    const packages = (await readdir(join(root, 'packages'))).map((name) => `packages/${name}`);
    const folders = workspaces.flatMap((each) => (each === 'packages/*' ? packages : each));
    const project = await mkdtemp(join(tmpdir(), 'leasehold-cycles-'));
    try {
      for (const folder of folders) {
        const source = join(project, folder, 'src/util');
        await mkdir(source, { recursive: true });
        await writeFile(join(source, 'a.ts'), "export type { B as A } from './b.js';\n");
        await writeFile(join(source, 'b.ts'), "export type { A as B } from './a.js';\n");
      }
      const [command] = /depcruise [^&]*/.exec(scripts.lint);
      const { stdout } = await promisify(exec)(
        `"$ROOT"/node_modules/.bin/${command} --config "$ROOT/.dependency-cruiser.cjs" -T json`,
        { cwd: project, env: { ...process.env, ROOT: root } },
      );
      const { violations } = JSON.parse(stdout).summary;
      expect(violations.map(({ from, rule }) => `${rule.name} ${from}`)).to.have.members(
        folders.map((folder) => `no-cycle ${folder}/src/util/a.ts`),
      );
    } finally {
      await rm(project, { recursive: true });
    }
  });
});

describe('the rules for time and randomness', () => {
  const ambient = [
    'Date.now()',
    'performance.now()',
    'setTimeout(f)',
    'globalThis.setImmediate(f)',
    'process.nextTick(f)',
    'process.hrtime.bigint()',
    'Math.random()',
    "import { realClock } from '@leasehold/watchdog'",
    "import { randomUUID } from 'node:crypto'",
    "import { setTimeout as sleep } from 'node:timers/promises'",
  ];

  async function caughtIn(file) {
    const config = await new ESLint({ cwd: root }).calculateConfigForFile(file);
    const rules = Object.entries(config.rules).filter(([id]) => id.startsWith('no-restricted-'));
    const check = (code) => new Linter().verify(code, { rules: Object.fromEntries(rules) });
    return ambient.filter((code) => check(code).some(({ ruleId }) => ruleId !== null));
  }

  it('leave them to the drivers', async () => {
    for (const file of ['core/src/line/waiter.ts', 'watchdog/src/watchdog.ts']) {
      expect(await caughtIn(`packages/${file}`), file).to.deep.equal(ambient);
    }
    expect(await caughtIn('packages/core/src/redis/drivers/system.ts')).to.deep.equal([]);
  });
});
