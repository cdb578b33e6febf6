import { type ChildProcess, fork } from 'node:child_process';
import { join } from 'node:path';
import type { Stage } from './stage.js';

/**
 * Starts an HTTP server, given by its path in `examples/`, as a process that ends with the stage.
 * The server must send its port to its parent.
 */
export function startService(
  stage: Stage,
  script: string,
): Promise<{ url: string; child: ChildProcess }> {
  const child = fork(join(__dirname, '../..', script), { env: stage.env });
  const exited = new Promise((resolve) => child.once('exit', resolve));
  stage.beforeClosing(async () => {
    if (child.connected) child.disconnect();
    await exited;
  });
  return new Promise((resolve, reject) => {
    child.once('message', (port: number) => resolve({ url: `http://127.0.0.1:${port}`, child }));
    child.once('exit', () => reject(new Error(`${script} ended before it listened.`)));
  });
}
