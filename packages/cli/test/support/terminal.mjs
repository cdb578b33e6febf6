import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { until } from '@leasehold/testkit';
import { MAIN, urlOf } from './cli.mjs';

export const CSI = '\u001b[';

/** Starts `leasehold top` on a pseudo-terminal of this size, by way of util-linux's `script`. */
export function topInTerminal(fixture, columns, rows) {
  const command = `stty cols ${columns} rows ${rows}; exec "$NODE" "$MAIN" top --interval 100ms`;
  const REDIS_URL = urlOf(fixture.deployment.address);
  const env = {
    ...process.env,
    NODE: process.execPath,
    MAIN,
    REDIS_URL,
    SHELL: '/bin/sh',
    TERM: 'xterm',
  };
  const child = spawn('script', ['--quiet', '--return', '--command', command, '/dev/null'], {
    env,
  });
  const ended = once(child, 'close').then(([code]) => code);
  fixture.defer(() => child.kill('SIGKILL'));
  let output = '';
  child.stdout.setEncoding('utf8').on('data', (text) => (output += text));
  /** The last screen that has been drawn in full. */
  const screen = () =>
    (output.split(`${CSI}H`).slice(1).at(-2) ?? '')
      .replaceAll(`${CSI}2K`, '')
      .replace(`${CSI}J`, '')
      .trimEnd()
      .split(/\r+\n/);
  return {
    ended,
    output: () => output,
    press: (key) => child.stdin.write(key),
    untilShown: (pattern) => until(() => pattern.test(screen().join('\n')) && screen()),
  };
}
