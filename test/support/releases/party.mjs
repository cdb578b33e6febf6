import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

const PROGRAM = fileURLToPath(new URL('party-process.mjs', import.meta.url));

/** A process that runs one release of the library, and takes the orders of party-process.mjs. */
export class Party {
  #child;
  #open = new Map();
  #lastId = 0;

  /** The first of `addresses` is where it locks. A RedLock spans them all. */
  constructor(entry, addresses, options = {}) {
    this.#child = fork(PROGRAM, [entry, JSON.stringify(addresses), JSON.stringify(options)], {
      execArgv: [],
    });
    this.#child.on('message', ({ id, result, error }) => {
      const { resolve, reject } = this.#open.get(id);
      this.#open.delete(id);
      if (error === undefined) resolve(result);
      else reject(new Error(`${entry}: ${error}`));
    });
    this.#child.on('exit', () => {
      for (const { reject } of this.#open.values()) reject(new Error(`${entry}: it has ended`));
    });
  }

  get pid() {
    return this.#child.pid;
  }

  ask(order, ...args) {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      this.#open.set(id, { resolve, reject });
      this.#child.send({ id, order, args }, (error) => error && reject(error));
    });
  }

  async stop() {
    if (this.#child.kill('SIGKILL')) await once(this.#child, 'exit');
  }
}
