import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { until } from '@leasehold/testkit';
import { expect } from 'chai';
import { useRedis } from '../../../core/test/support/fixture.mjs';

// The assembled copy, which is what users install.
export const MAIN = fileURLToPath(new URL('../../../../dist/cli/main.js', import.meta.url));

export function urlOf({ host, port }, credentials = '') {
  return `redis://${credentials && `${credentials}@`}${host}:${port}`;
}

/** The Redis fixture, with ways to start the command against its servers. */
export function useCli(topology, deploymentOptions) {
  const fixture = useRedis(topology, deploymentOptions);

  // REDIS_URL is always one of our servers, so that no test can reach the default address.
  fixture.spawn = (program, args, { env, ...options } = {}) => {
    const { address } = fixture.deployment;
    const REDIS_URL = urlOf(address.nodes?.[0] ?? address.sentinels?.[0] ?? address);
    const child = spawn(program, args, {
      ...options,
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
  fixture.start = (args, env) => fixture.spawn(process.execPath, [MAIN, ...args], { env });
  /** Runs a shell script under the fixture's name, and resolves once it has printed `ready`. */
  fixture.startScript = async (script, ...flags) => {
    const running = fixture.start(['run', fixture.name, ...flags, '--', 'sh', '-c', script]);
    await running.untilPrinted('ready');
    return running;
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
