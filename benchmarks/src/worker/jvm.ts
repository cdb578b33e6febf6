import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import type { AdapterSettings } from '../adapters/adapter.js';
import type { Load } from './cycles.js';

/** Starts a Java adapter, and passes it the commands of a round of cycles. It ends with its input. */
export async function commandsForJvm(path: string, { redis, primitive }: AdapterSettings) {
  const { host = '', port, db = 0, username, password, tls } = redis;
  const java = spawn('java', ['-cp', process.env.REDISSON_CLASSPATH ?? '', path], {
    // Not as arguments, so that no password shows in the process list.
    env: {
      ...process.env,
      PEER_ADDRESS: `${tls ? 'rediss' : 'redis'}://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      PEER_DB: String(db),
      PEER_USERNAME: username || undefined,
      PEER_PASSWORD: password || undefined,
    },
  });
  // Left unhandled, so that the worker reports it whether or not a call is waiting.
  void Promise.all([text(java.stderr), once(java, 'exit')]).then(([errors]) => {
    const reason = errors.split('\n').find((line) => /error|exception/i.test(line));
    throw new Error(`its JVM ended: ${reason ?? 'it gave no reason'}`);
  });

  const waiting: ((answer: unknown) => void)[] = [];
  createInterface({ input: java.stdout }).on('line', (line) => {
    // A logger on the class path may write here too.
    const json = /^answer (.*)/.exec(line)?.[1];
    if (json) waiting.shift()?.(JSON.parse(json));
  });
  function ask(...words: (string | number)[]): Promise<unknown> {
    java.stdin.write(`${words.join(' ')}\n`);
    return new Promise((resolve) => waiting.push(resolve));
  }

  await ask('ping');
  const kind = primitive === 'read-write' ? 'read' : primitive;
  return {
    prepareCycles: (name: string, { tasks, work }: Load) =>
      ask('prepare', kind, name, tasks, work ?? 'none'),
    // No other process takes part, so there is no common start to wait for.
    runCycles: (_start: number, duration: number) => ask('run', duration),
    progress: () => ask('progress'),
    tally: () => ask('tally'),
  };
}
