import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { useRedis } from '../../../core/test/support/fixture.mjs';

// The assembled copy, which is what users install.
const MAIN = fileURLToPath(new URL('../../../../dist/cli/main.js', import.meta.url));

export function urlOf({ host, port }, credentials = '') {
  return `redis://${credentials && `${credentials}@`}${host}:${port}`;
}

/** The Redis fixture, with ways to start the command against its servers. */
export function useCli(topology, deploymentOptions) {
  const fixture = useRedis(topology, deploymentOptions);

  // REDIS_URL is always one of our servers, so that no test can reach the default address.
  fixture.start = (args, env) => {
    const { address } = fixture.deployment;
    const REDIS_URL = urlOf(address.nodes?.[0] ?? address.sentinels?.[0] ?? address);
    const child = spawn(process.execPath, [MAIN, ...args], {
      env: { ...process.env, REDIS_URL, ...env },
    });
    const output = { stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr'])
      child[stream].setEncoding('utf8').on('data', (text) => (output[stream] += text));
    fixture.defer(() => child.kill('SIGKILL'));
    return {
      child,
      output,
      untilPrinted: (text) => until(() => output.stdout.includes(text)),
      /** Settles once everything that shares its output has ended, so its command has too. */
      ended: once(child, 'close').then(([code]) => ({ code, ...output })),
    };
  };
  fixture.cli = (...args) => fixture.start(args).ended;
  return fixture;
}

/** Expects one line of error and nothing else. */
export function expectFailure({ code, stdout, stderr }, expectedCode, pattern) {
  expect(stderr).to.match(/^leasehold: [^\n]+\n$/);
  expect(stderr).to.match(pattern);
  expect({ code, stdout }).to.deep.equal({ code: expectedCode, stdout: '' });
}

export function jsonOf({ code, stdout, stderr }, expectedCode = 0) {
  expect(code, stdout + stderr).to.equal(expectedCode);
  return stdout.trimEnd().split('\n').map(JSON.parse);
}
