// Makes sure that the tests have a redis-server, installing the system's package if there is none.
import { spawnSync } from 'node:child_process';

const installers = [
  { manager: 'apt-get', steps: ['update', 'install -y redis-server'] },
  { manager: 'dnf', steps: ['install -y redis'] },
  { manager: 'apk', steps: ['add redis'] },
  { manager: 'brew', steps: ['install redis'], asUser: true },
];

/** @param {string} program */
const runs = (program) => spawnSync(program, ['--version']).status === 0;

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(message);
  process.exit(1);
}

const chosen = process.env.REDIS_SERVER;
if (chosen) {
  if (!runs(chosen)) fail(`REDIS_SERVER is ${JSON.stringify(chosen)}, which does not run.`);
} else if (!runs('redis-server')) {
  const installer = installers.find(({ manager }) => runs(manager));
  if (!installer) {
    fail(
      'redis-server is missing. Install it (`sudo apt-get install redis-server` or ' +
        '`brew install redis`), or set REDIS_SERVER to its path.',
    );
  }
  const sudo = installer.asUser || process.getuid?.() === 0 ? '' : 'sudo ';
  const command = installer.steps.map((step) => `${sudo}${installer.manager} ${step}`).join(' && ');
  console.log(`redis-server is missing. Running: ${command}`);
  spawnSync(command, { shell: true, stdio: 'inherit' });
  if (!runs('redis-server')) {
    fail(
      `Could not install redis-server. Run this, or set REDIS_SERVER to its path:\n  ${command}`,
    );
  }
}
