import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { RedisServer } from '@leasehold/testkit';
import { expect } from 'chai';
import { build } from 'esbuild';
import { Folder } from './project.mjs';

// esbuild needs this for any CommonJS dependency that uses Node's modules, ioredis among them.
export const REQUIRE_IN_ESM =
  "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);";

/** Tests an application that is bundled from the project, which must have `@opentelemetry/api`. */
export function itWorksBundled(folders) {
  let server;
  before(async () => {
    server = await RedisServer.start();
  });
  after(() => server?.stop());

  for (const [format, extension, banner] of [
    ['cjs', 'cjs', ''],
    ['esm', 'mjs', REQUIRE_IN_ESM],
  ]) {
    for (const minify of [false, true]) {
      it(`runs as ${minify ? 'minified ' : ''}${format}, with no other file`, async () => {
        const { project } = folders;
        expect(existsSync(join(project.path, 'node_modules/redis')), 'node-redis').to.equal(false);
        // Outside the project, where nothing that the bundle lacks can be found.
        const deployed = new Folder(join(project.path, '..', `deployed-${format}-${minify}`));
        const outfile = join(deployed.path, `application.${extension}`);
        const { warnings } = await build({
          absWorkingDir: project.path,
          entryPoints: ['application.mjs'],
          bundle: true,
          platform: 'node',
          format,
          minify,
          banner: { js: banner },
          outfile,
        });

        // A script that is missing is asked for again, which depends on knowing Redis's error.
        await server.call('script', 'flush');
        expect(warnings).to.deep.equal([]);
        expect(JSON.parse(await deployed.node(outfile, server.url))).to.deep.equal({
          depth: 2,
          refusal: ['LeaseholdError', 'LOCK_TIMEOUT', true],
          tokenRose: true,
          stalled: 'timed-out',
        });
      });
    }
  }
}
