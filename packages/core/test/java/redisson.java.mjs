// Run by `npm run test:java`, which needs a JDK 17 or later. Maven fetches each version in
// REDISSON, unless REDISSON_CLASSPATH lists the jars of one.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describeSharing } from './suite.mjs';

const { REDISSON = '3.52.0,4.7.0', REDISSON_CLASSPATH } = process.env;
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

function versionIn(classPath) {
  const version = /\bredisson-(?:all-)?(\d+\.\d+\.\d+)[\w.-]*\.jar/.exec(classPath)?.[1];
  if (version) return version;
  throw new Error('REDISSON_CLASSPATH must list redisson-<version>.jar and the jars it needs.');
}

for (const version of REDISSON_CLASSPATH ? [versionIn(REDISSON_CLASSPATH)] : REDISSON.split(',')) {
  describe(`beside Redisson ${version} on a JVM`, () => {
    let classPath;

    before(function () {
      this.timeout(FETCH_TIMEOUT);
      classPath = REDISSON_CLASSPATH || fetchClassPath(version);
    });

    const command = () => ['java', '-cp', classPath, inJvm('Party.java')];
    describeSharing(command, { version, turns: 400, rounds: 11, report: console.log });
  });
}
