// Makes sure that the tests have a C compiler, for the library that steps a server's clock.
import { install, runs } from '../../scripts/system-package.mjs';

if (process.platform === 'linux' && !runs('cc')) {
  install('cc', { 'apt-get': 'gcc libc6-dev', dnf: 'gcc', apk: 'gcc musl-dev' });
  if (!runs('cc')) {
    console.error(
      "cc is missing, so the chaos runs that step Redis's clock will fail. Install a C compiler " +
        '(`sudo apt-get install gcc libc6-dev`).',
    );
  }
}
