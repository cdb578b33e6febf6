import { pathToFileURL } from 'node:url';
import { itWorksInstalled } from './support/installed-package.mjs';
import { INSTALL_TIMEOUT, useProject } from './support/project.mjs';

// The machine may have no git user, or one whose commits need a key or pass through hooks.
const SETTINGS = [
  'user.name=test',
  'user.email=test@example.invalid',
  'commit.gpgSign=false',
  'core.hooksPath=/dev/null',
].flatMap((setting) => ['-c', setting]);

describe('the package, installed from a git URL', function () {
  this.timeout(INSTALL_TIMEOUT);
  const folders = useProject();

  before(async () => {
    const { source, project } = folders;
    await source.run('git', 'init', '--quiet');
    await source.run('git', 'add', '--all');
    await source.run('git', ...SETTINGS, 'commit', '--quiet', '--message', 'Snapshot');
    await project.install(`git+${pathToFileURL(source.path)}`);
  });

  itWorksInstalled(folders);
});
