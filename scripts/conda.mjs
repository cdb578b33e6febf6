import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { run } from './run.mjs';

/**
 * Installs a package of conda-forge into a folder of its own, once, and gives the folder of its programs.
 * @param {string} spec
 */
export function install(spec) {
  const prefix = join(homedir(), '.cache', 'leasehold-matrix', spec.replace('=', '-'));
  const programs = join(prefix, 'bin');
  if (existsSync(programs)) return programs;
  if (spawnSync('micromamba', ['--version']).status !== 0) {
    console.error(`This needs micromamba on PATH, to get ${spec} from conda-forge.`);
    process.exit(1);
  }
  const where = ['--prefix', prefix, '--channel', 'conda-forge'];
  run('micromamba', 'create', '--quiet', '--yes', ...where, spec);
  return programs;
}
