import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { root } from '../scripts/run.mjs';
import { itWorksBundled } from './support/bundled-application.mjs';
import { itWorksInstalled } from './support/installed-package.mjs';
import { INSTALL_TIMEOUT, useProject } from './support/project.mjs';

describe("the package, installed from npm pack's tarball", function () {
  this.timeout(INSTALL_TIMEOUT);
  const folders = useProject();

  before(() => folders.installPacked());

  itWorksInstalled(folders);

  describe('in an application that esbuild bundles', () => itWorksBundled(folders));

  describe('with ioredis-mock beside it', () => {
    it("works in a CommonJS project under Jest's default configuration", async () => {
      const { project, source } = folders;
      const { devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
      await project.install('--save-dev', `ioredis-mock@${devDependencies['ioredis-mock']}`);
      const cache = `--cacheDirectory=${join(source.path, 'jest-cache')}`;
      const report = JSON.parse(await project.tool('jest/bin/jest.js', '--json', cache));
      expect(report).to.include({ success: true, numPassedTests: 3 });
    });
  });
});
