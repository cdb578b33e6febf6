import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

/**
 * Starts the other party, jvm/Party.java or stand-in/main.mjs. Both read lines of
 * `<id> <thread> <verb> <kind> <name> <arguments>`, and write `<id> ok <value>` or `<id> error <why>`.
 */
export function startParty([program, ...args], { host, port }) {
  const child = spawn(program, [...args, `redis://${host}:${port}`], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const pending = new Map();
  let lastId = 0;

  createInterface({ input: child.stdout }).on('line', (line) => {
    const [, id, outcome, value] = /^(\d+) (ok|error) (.*)$/.exec(line) ?? [];
    const call = pending.get(Number(id));
    pending.delete(Number(id));
    if (outcome === 'ok') call.resolve(value);
    else call?.reject(new Error(`The other party failed: ${value}`));
  });
  const ended = once(child, 'close').finally(() => {
    for (const { reject } of pending.values()) reject(new Error('The other party has exited.'));
  });

  return {
    /** Runs a verb on the thread with that name, and gives its value as text. */
    call: (thread, ...words) =>
      new Promise((resolve, reject) => {
        pending.set(++lastId, { resolve, reject });
        child.stdin.write(`${[lastId, thread, ...words].join(' ')}\n`);
      }),

    async stop() {
      pending.clear();
      child.kill('SIGKILL');
      await ended;
    },
  };
}
