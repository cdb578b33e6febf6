// Run by `npm run test:java`, which needs Maven and a JDK 17 or later.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describeSharing } from './suite.mjs';

const VERSIONS = (process.env.REDISSON ?? '3.52.0,4.7.0').split(',');
const FETCH_TIMEOUT = 300_000;

const inJvm = (file) => fileURLToPath(new URL(`jvm/${file}`, import.meta.url));

function fetchClassPath(version) {
  const folder = mkdtempSync(join(tmpdir(), 'leasehold-java-'));
  const file = join(folder, 'class-path');
  const settings = [`-Dredisson.version=${version}`, `-Dmdep.outputFile=${file}`];
  const args = ['-B', '-q', '-f', inJvm('pom.xml'), 'dependency:build-classpath', ...settings];
  try {
    const { status, error, stdout } = spawnSync('mvn', args, { timeout: FETCH_TIMEOUT });
    if (status === 0) return readFileSync(file, 'utf8').trim();
    throw new Error(`Maven could not fetch Redisson ${version}: ${error?.message ?? stdout}`);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

for (const version of VERSIONS) {
  describe(`beside Redisson ${version} on a JVM`, () => {
    let classPath;

    before(function () {
      this.timeout(FETCH_TIMEOUT);
      classPath = fetchClassPath(version);
    });

    const command = () => ['java', '-cp', classPath, inJvm('Party.java')];
    describeSharing(command, { turns: 400, rounds: 11, report: console.log });
  });
}
