import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, relative } from 'node:path';
import { promisify } from 'node:util';
import { root } from '../../scripts/run.mjs';

/** What an install may take on a busy machine with an empty npm cache. */
export const INSTALL_TIMEOUT = 600_000;

// `npm test` and git hooks describe the checkout in these, which a user's shell would not.
const ABOUT_CHECKOUT =
  /^(npm_(package_|lifecycle_|config_local_prefix)|GIT_(DIR|INDEX_FILE|WORK_TREE)|NODE_PATH)/;
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !ABOUT_CHECKOUT.test(name)),
);

export class Folder {
  constructor(path) {
    this.path = path;
    mkdirSync(path, { recursive: true });
  }

  /** Gives the program's output, and rejects with all of it if the program fails. */
  async run(program, ...args) {
    try {
      const { stdout } = await promisify(execFile)(program, args, { cwd: this.path, env });
      return stdout.trim();
    } catch (error) {
      throw new Error(`${error.message}\n${error.stdout}`);
    }
  }

  node(...args) {
    return this.run(process.execPath, ...args);
  }

  /** Runs one of the checkout's development tools, which resolves modules from this folder. */
  tool(script, ...args) {
    return this.node(join(root, 'node_modules', script), ...args);
  }

  install(...packages) {
    return this.run('npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...packages);
  }
}

/**
 * Gives the enclosing `describe` two temporary folders: `source`, a copy of the checkout without
 * what it installed or bundled, and `project`, a user's project with no dependencies.
 * `lendDependencies()` links the copy to what the checkout installed.
 */
export function useProject() {
  const installed = [];
  const folders = {
    lendDependencies() {
      for (const path of installed) {
        symlinkSync(path, join(folders.source.path, relative(root, path)));
      }
    },
  };
  let temporary;

  /** Installs the package into the project from `npm pack`'s tarball. */
  folders.installPacked = async (...more) => {
    // `npm pack` builds, so it needs the compiler.
    folders.lendDependencies();
    const tarball = (await folders.source.run('npm', 'pack', '--silent')).split('\n').at(-1);
    await folders.project.install(join(folders.source.path, tarball), ...more);
  };

  before(() => {
    temporary = mkdtempSync(join(tmpdir(), 'leasehold-package-'));
    folders.source = new Folder(join(temporary, 'source'));
    cpSync(root, folders.source.path, {
      recursive: true,
      preserveTimestamps: true,
      filter(path) {
        if (basename(path) !== 'node_modules')
          return !['.git', 'dist'].includes(relative(root, path));
        installed.push(path);
        return false;
      },
    });

    folders.project = new Folder(join(temporary, 'project'));
    cpSync(join(root, 'test/support/consumer'), folders.project.path, { recursive: true });
    writeFileSync(join(folders.project.path, 'package.json'), '{ "private": true }');
  });
  after(() => rmSync(temporary, { recursive: true, force: true }));
  return folders;
}
